"""Finds the address and the key of an outside judge: Patronus, or an evaluator of the user's own.

Both come only from the environment. A suite gives just a name, so that a pull request which edits
the suite cannot choose where a key is sent.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from yarl import URL

from evaluator.gateway.messages import ProviderRequest
from evaluator.gateway.providers import ModelProvider, ProviderEndpoint

PATRONUS = ModelProvider(
    name="patronus",
    default_url="https://api.patronus.ai",
    key_variables=("PATRONUS_API_KEY",),
    url_variables=("PATRONUS_API_URL", "PATRONUS_API_BASE_URL"),
)


class _ExactEndpoint(ProviderEndpoint):
    """An endpoint that is called at its address as written, with any slash at the end."""

    @property
    def url(self) -> str:
        """The address for messages. It has no path or query, where a webhook keeps its token."""
        return re.split(r"(?<!/)/(?!/)|\?", self.custom_url or "")[0]

    def target(self, path: str, query: Mapping[str, str], model: str) -> URL:
        return URL(self.custom_url or "")


def own_evaluator(name: str, environ: Mapping[str, str]) -> ProviderEndpoint:
    """Read the address and the key of the evaluator that a suite calls by this name."""
    prefix = f"CREWGATE_JUDGE_{name.upper().replace('-', '_')}"
    provider = ModelProvider(
        name=f"outside/{name}",
        default_url=None,
        key_variables=(f"{prefix}_KEY",),
        url_variables=(f"{prefix}_URL",),
        needs_key=False,
    )
    return _ExactEndpoint(**vars(provider.upstream(environ)))


@dataclass(frozen=True, kw_only=True)
class OutsideJudgeRequest(ProviderRequest):
    """A call to an outside judge, which is retried, counted and replayed like a call to a model.

    No route of the gateway's server makes one, so a crew cannot spend on a judge's key.
    """

    judge: str
    endpoint: ProviderEndpoint

    @property
    def uses_a_model(self) -> bool:
        return True

    @property
    def model(self) -> str:
        return self.judge
