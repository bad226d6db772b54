"""Points a trial's model clients at the gateway, and finds the trial and provider of each call."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from evaluator.gateway.messages import ProviderRequest
from evaluator.gateway.providers import ModelProvider, ProviderEndpoint
from evaluator.worker.adapters.crewai.providers import SPARE_VARIABLES

PLACEHOLDER_KEY = "crewgate-holds-the-key"
"""The prefix of every placeholder key that a trial is given."""
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
PLACEHOLDER = re.compile(rf"{PLACEHOLDER_KEY}(?:\.(?P<provider>\w+)\.(?P<token>\w+))?")

_PATH = re.compile(r"/(?P<token>[^/]+)/(?P<provider>\w+)(?P<path>/.*)")


def placeholder_key(provider: str, token: str) -> str:
    """Return the key that a trial is given for a provider, which names them both."""
    return f"{PLACEHOLDER_KEY}.{provider}.{token}"


def placeholder_in(call: ProviderRequest) -> str | None:
    """Return the provider whose placeholder key a call carries, or None if it carries none."""
    found = PLACEHOLDER.search(
        " ".join([*map(call.header, KEY_HEADERS), call.query.get("key", "")])
    )
    return found and found["provider"]


def crew_variables(
    upstreams: Mapping[str, ProviderEndpoint], origin: str, token: str, keyless: Collection[str]
) -> dict[str, str]:
    """Return the environment variables that send a trial's model calls to the gateway.

    Some crews choose a provider by which variables are set, so a provider that is not set up must
    not appear to be. Its variables go to the worker as spares, which the worker sets only if the
    crew names one of that provider's models. The call then reaches the gateway, which can say which
    key is missing.

    The providers in `keyless` get no placeholder key, which a client would prefer to the default
    credentials that it is meant to use.
    """
    any_set_up = any(upstream.is_set_up for upstream in upstreams.values())
    variables: dict[str, str] = {}
    spares: dict[str, dict[str, str]] = {}
    for name, upstream in upstreams.items():
        provider = upstream.provider
        urls = dict.fromkeys(provider.url_variables, f"{origin}/{token}/{name}")
        names = () if name in keyless else provider.key_variables
        keys = dict.fromkeys(names, placeholder_key(name, token))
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
    """Where a request to the gateway belongs: the trial's token, the provider and the API path."""

    token: str
    provider: str
    path: str


def route(path: str, headers: Mapping[str, str]) -> GatewayRoute | None:
    """Read the trial and the provider from the path, or else from the placeholder key."""
    key = PLACEHOLDER.search(" ".join(headers.get(name, "") for name in KEY_HEADERS))
    if ".." in path.split("/"):
        return None
    if key and key["token"] and path.startswith("/openai/"):
        # Azure's clients may keep only the host of the address, which drops the token from it.
        return GatewayRoute(token=key["token"], provider=key["provider"], path=path)
    if not (named := _PATH.fullmatch(path)):
        return None
    provider = named["provider"]
    if provider == "openai":
        # A framework may give OpenAI's address to another provider's client, as a default.
        keyless = "ollama" if named["path"].startswith("/api/") else provider
        provider = (key and key["provider"]) or keyless
    return GatewayRoute(token=named["token"], provider=provider, path=named["path"])
