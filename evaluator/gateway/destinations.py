"""Decides where each model call is sent, and with whose credentials.

A real key is added only for the address that it belongs to: the one in the provider's variables,
or else the provider's own. Which placeholder the crew sent makes no difference to that.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from yarl import URL

from evaluator.gateway.credentials import ApiKey, AwsCredentials, Credentials, GoogleCredentials
from evaluator.gateway.messages import ProviderRequest
from evaluator.gateway.outside_judges import OutsideJudgeRequest
from evaluator.gateway.providers import BEDROCK, PROVIDERS, VERTEX, ModelProvider, ProviderEndpoint
from evaluator.gateway.routing import placeholder_in

_BEDROCK_PATH = re.compile(r"/model/.+/(converse|invoke|count-tokens)[\w-]*$")
_VERTEX_PATH = re.compile(r"/projects/[^/]+/locations/[^/]+/(publishers|endpoints)/")
_SETTINGS = ("AWS_DEFAULT_REGION", "AWS_REGION", "AWS_REGION_NAME", "GOOGLE_CLOUD_PROJECT")
_KEY_ELSEWHERE = (
    "The crew sent {key} to {origin}, and crewgate adds that key only for {owner}. If it does "
    "belong there, set {variable} to that address, or list {key} under the suite's `env`."
)


@dataclass(frozen=True, kw_only=True)
class Destination:
    """The server that one model call is sent to, and the credentials to use there."""

    name: str
    """The provider's name, or the host's if it is no known provider's."""
    endpoint: ProviderEndpoint | None = None
    """The provider whose variables lead there. Without one, the crew's own URL is used as it is."""
    credentials: Credentials = field(default_factory=ApiKey)
    has_key: bool = False
    """Whether the gateway holds real credentials for it."""
    unset: tuple[str, ...] = ()
    """The variables that must be set before any call can be sent."""
    moved_to: str | None = None
    """A base URL that takes the place of the scheme and host in the crew's own URL."""
    key_advice: str | None = None
    """What to tell the user if the server rejects the key, in place of the usual advice."""

    @property
    def key_variable(self) -> str:
        return self.endpoint.provider.key_variables[0] if self.endpoint else "the crew's own key"

    @property
    def address_variable(self) -> str:
        return self.endpoint.provider.url_variables[0] if self.endpoint else "the URL in the crew"

    def url(self, call: ProviderRequest) -> URL:
        """Return the URL to send the call to. Raises ValueError if a variable holds no URL."""
        if not call.url:
            assert self.endpoint
            return self.endpoint.target(call.path, call.query, call.model)
        # A signature covers the path as it was spelt, so an unchanged path is not encoded again.
        url = (
            call.url
            if call.url.path == call.path
            else call.url.with_path(call.path, keep_query=True)
        )
        return URL(self.moved_to + url.raw_path_qs, encoded=True) if self.moved_to else url


class Destinations:
    """Knows every provider's address and credentials, from this machine's environment."""

    def __init__(self, environ: Mapping[str, str], script_url: str | None = None) -> None:
        """With `script_url`, every call goes to the scripted model and no real key is read."""
        if script_url:
            environ = {provider.url_variables[0]: script_url for provider in PROVIDERS}
        self.script_url = script_url
        self.upstreams = {provider.name: provider.upstream(environ) for provider in PROVIDERS}
        self._clouds = {cloud.name: cloud.upstream(environ) for cloud in (BEDROCK, VERTEX)}
        google_file = self._clouds[VERTEX.name].key
        self.aws = AwsCredentials.for_environment(environ)
        self.google = GoogleCredentials(google_file) if google_file else None
        self.settings = {name: environ[name] for name in _SETTINGS if environ.get(name)}
        """The region and the project, which are no secret and which the crew's clients need."""
        azure = self.upstreams["azure"]
        # An empty key is a secret that GitHub has withheld, so a key is what this setup expects.
        expects_a_key = script_url or environ.keys() & set(azure.provider.key_variables)
        self.azure_uses_default_credentials = bool(azure.custom_url and not expects_a_key)

    @property
    def google_project(self) -> str:
        """The project that Google's clients are told that they run in."""
        named = self.settings.get("GOOGLE_CLOUD_PROJECT")
        return named or (self.google and self.google.project) or "crewgate-placeholder"

    def for_call(self, call: ProviderRequest) -> Destination:
        """Return where a call goes, whether it came to the gateway's address or to any other."""
        if isinstance(call, OutsideJudgeRequest):
            return _at_endpoint(call.provider, call.endpoint)
        if not call.url:
            return _at_endpoint(call.provider, self.upstreams[call.provider])
        if self.script_url:
            return Destination(name=call.provider, moved_to=str(URL(self.script_url).origin()))
        placeholder = placeholder_in(call)
        if call.provider in self._clouds and placeholder in self._clouds:
            return self._at_cloud(self._clouds[call.provider], call.url)
        owners = [each for each in self.upstreams.values() if each.owns(call.url)]
        owners.sort(key=lambda each: (not each.key, each.provider.name != placeholder))
        if owners and (placeholder or not owners[0].provider.needs_key):
            return _at_endpoint(call.provider, owners[0])
        return self._elsewhere(call.provider, call.url, placeholder)

    def unset_for(self, provider: str) -> list[str]:
        """Return the variables that must be set before the gateway can call a provider by name."""
        if cloud := self._clouds.get(provider):
            return [] if self._credentials(cloud.provider) else list(cloud.provider.key_variables)
        return self.upstreams[provider].unset if provider in self.upstreams else []

    def is_provider_host(self, url: URL) -> bool:
        """Return whether the URL is a known provider's own, or the one that its variable gives."""
        endpoints = [*self.upstreams.values(), *self._clouds.values()]
        return any(each.provider.hosts(url) or each.owns(url) for each in endpoints)

    def _at_cloud(self, endpoint: ProviderEndpoint, url: URL) -> Destination:
        provider, is_configured = endpoint.provider, endpoint.owns(url)
        if not (provider.hosts(url) or is_configured):
            return self._elsewhere(provider.name, url, provider.name)
        credentials = self._credentials(provider)
        return Destination(
            name=provider.name,
            endpoint=endpoint,
            credentials=credentials or ApiKey(),
            has_key=bool(credentials),
            unset=tuple(self.unset_for(provider.name)),
            moved_to=None if is_configured else endpoint.url or None,
        )

    def _credentials(self, cloud: ModelProvider) -> Credentials | None:
        return self.aws if cloud is BEDROCK else self.google

    def _elsewhere(self, name: str, url: URL, placeholder: str | None) -> Destination:
        """The call is sent with no placeholder in it, since the server may need no key at all."""
        destination = Destination(name=name)
        if not (meant := (self.upstreams | self._clouds).get(placeholder or "")):
            return destination
        advice = _KEY_ELSEWHERE.format(
            key=meant.provider.key_variables[0],
            origin=url.origin(),
            owner=URL(meant.url).host or meant.provider.name,
            variable=meant.provider.url_variables[0],
        )
        return replace(destination, key_advice=advice)


def provider_name(url: URL) -> str:
    """Name the provider that a URL belongs to, or else its host.

    Recordings store this name, so it depends on no variable: a replay may run without any.
    """
    if _BEDROCK_PATH.search(url.path):
        return BEDROCK.name
    if _VERTEX_PATH.search(url.path):
        return VERTEX.name
    known: ModelProvider | None = next((each for each in PROVIDERS if each.hosts(url)), None)
    return known.name if known else url.host_port_subcomponent or ""


def _at_endpoint(name: str, endpoint: ProviderEndpoint) -> Destination:
    return Destination(
        name=name,
        endpoint=endpoint,
        credentials=ApiKey(endpoint.key),
        has_key=bool(endpoint.key),
        unset=tuple(endpoint.unset),
    )
