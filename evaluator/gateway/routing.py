"""How a trial's clients find the gateway, and how it tells whose call has come, and for whom."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass

from evaluator.gateway.providers import ModelProvider, ProviderEndpoint
from evaluator.worker.adapters.crewai.providers import SPARE_VARIABLES

PLACEHOLDER_KEY = "crewgate-holds-the-key"
"""How every key that a trial is given begins."""
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
PLACEHOLDER = re.compile(rf"{PLACEHOLDER_KEY}(?:\.(?P<provider>\w+)\.(?P<token>\w+))?")

_PATH = re.compile(r"/(?P<token>[^/]+)/(?P<provider>\w+)(?P<path>/.*)")


def crew_variables(
    upstreams: Mapping[str, ProviderEndpoint], origin: str, token: str
) -> dict[str, str]:
    """What points a trial's model clients at the gateway.

    Some crews pick a provider by which variables are set, so one that is not set up must not look
    it. The worker gets its variables as spares, and sets them if the crew names one of its models:
    the call then arrives here, and the gateway can say which key was wanted.
    """
    any_set_up = any(upstream.is_set_up for upstream in upstreams.values())
    variables: dict[str, str] = {}
    spares: dict[str, dict[str, str]] = {}
    for name, upstream in upstreams.items():
        provider = upstream.provider
        urls = dict.fromkeys(provider.url_variables, f"{origin}/{token}/{name}")
        keys = dict.fromkeys(provider.key_variables, f"{PLACEHOLDER_KEY}.{name}.{token}")
        if upstream.is_set_up or not any_set_up:
            variables |= urls | keys
            continue
        spares |= dict.fromkeys((name, *provider.aliases), urls | keys)
        if not _is_picked_by_url(provider):
            variables |= urls
    return variables | {SPARE_VARIABLES: json.dumps(spares)}


def _is_picked_by_url(provider: ModelProvider) -> bool:
    return not (provider.needs_key and provider.default_url)


@dataclass(frozen=True, kw_only=True)
class GatewayRoute:
    token: str
    provider: str
    path: str


def route(path: str, headers: Mapping[str, str]) -> GatewayRoute | None:
    """A path names both the trial and the provider. Where a client has lost either, its key has."""
    key = PLACEHOLDER.search(" ".join(headers.get(name, "") for name in KEY_HEADERS))
    if ".." in path.split("/"):
        return None
    if key and key["token"] and path.startswith("/openai/"):
        # Azure's paths start at the host, so a client may keep no more of the address than that.
        return GatewayRoute(token=key["token"], provider=key["provider"], path=path)
    if not (named := _PATH.fullmatch(path)):
        return None
    provider = named["provider"]
    if provider == "openai":
        # OpenAI's address doubles as a default, which a framework may hand to any client.
        keyless = "ollama" if named["path"].startswith("/api/") else provider
        provider = (key and key["provider"]) or keyless
    return GatewayRoute(token=named["token"], provider=provider, path=named["path"])
