"""Chooses the placeholder keys and identities that one trial is given."""

from collections.abc import Mapping

from evaluator.gateway.cloud_identity import identity_variables
from evaluator.gateway.destinations import Destinations
from evaluator.gateway.routing import crew_variables
from evaluator.gateway.session import GatewaySession

_VERTEX_VARIABLES = {
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "GOOGLE_APPLICATION_CREDENTIALS",
}


def trial_variables(
    destinations: Destinations, session: GatewaySession, port: int, crew_env: Mapping[str, str]
) -> dict[str, str]:
    """Return the gateway's variables for a trial, to which the suite's `crew_env` is added."""
    address, token = f"127.0.0.1:{port}", session.token
    offline = {"bedrock", "vertex", "azure"} if destinations.script_url else set()
    held = {"bedrock": destinations.aws, "vertex": destinations.google}
    clouds = offline | session.recorded_providers | {name for name in held if held[name]}
    keyless = _on_default_credentials(destinations, session, crew_env)
    return crew_variables(
        destinations.upstreams, f"http://{address}", token, keyless
    ) | identity_variables(clouds, destinations.settings, crew_env, address, token)


def _on_default_credentials(
    destinations: Destinations, session: GatewaySession, crew_env: Mapping[str, str]
) -> set[str]:
    """Return the providers for which the crew is meant to use its cloud's default credentials."""
    if destinations.script_url:
        return set()
    is_on_vertex = bool(_VERTEX_VARIABLES & crew_env.keys()) or bool(destinations.google)
    is_on_vertex |= "vertex" in session.recorded_providers
    keyless = {
        "gemini": is_on_vertex and not destinations.upstreams["gemini"].key,
        "azure": destinations.azure_uses_default_credentials,
    }
    # A replay must reach the gateway even where no credentials are to be had.
    return {name for name in keyless if keyless[name]} - session.recorded_providers
