"""The providers that the gateway stands in front of, and their usual variables."""

from collections.abc import Mapping
from dataclasses import dataclass

PLACEHOLDER_KEY = "crewgate-holds-the-key"


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    default_url: str | None
    key_variables: tuple[str, ...]
    url_variables: tuple[str, ...]
    """Read on our side to find the provider, and set in a trial to point at the gateway."""
    needs_key: bool = True

    def upstream(self, environ: Mapping[str, str]) -> "Upstream":
        def first(names: tuple[str, ...]) -> str | None:
            # GitHub passes a secret that was never set as an empty string.
            return next((value for n in names if (value := environ.get(n, "").strip())), None)

        return Upstream(self, first(self.url_variables), first(self.key_variables))


@dataclass(frozen=True)
class Upstream:
    """A provider as this machine is set up to reach it."""

    provider: Provider
    custom_url: str | None
    key: str | None

    @property
    def url(self) -> str:
        return (self.custom_url or self.provider.default_url or "").rstrip("/")

    @property
    def is_set_up(self) -> bool:
        return bool(self.custom_url or self.key)

    @property
    def lacks_key(self) -> bool:
        """A server at the user's own URL may well need none."""
        return self.provider.needs_key and not self.is_set_up


def _compatible(name: str, url: str) -> Provider:
    prefix = name.upper()
    return Provider(
        name=name,
        default_url=url,
        key_variables=(f"{prefix}_API_KEY",),
        url_variables=(f"{prefix}_BASE_URL", f"{prefix}_API_BASE"),
    )


PROVIDERS = (
    _compatible("openai", "https://api.openai.com/v1"),
    _compatible("anthropic", "https://api.anthropic.com"),
)


def crew_variables(upstreams: Mapping[str, Upstream], base_url: str) -> dict[str, str]:
    """What points a trial's model clients at the gateway.

    Some crews pick a provider by which key is set, so only the providers that are set up get a
    placeholder. If none is, they all do, and the gateway can say which key was wanted.
    """
    any_set_up = any(upstream.is_set_up for upstream in upstreams.values())
    variables = {}
    for name, upstream in upstreams.items():
        provider = upstream.provider
        if upstream.url:
            variables |= dict.fromkeys(provider.url_variables, f"{base_url}/{name}")
        if upstream.is_set_up or not any_set_up:
            variables |= dict.fromkeys(provider.key_variables, PLACEHOLDER_KEY)
    return variables
