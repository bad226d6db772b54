"""Replace the model in a crew's requests as they pass through the gateway."""

import dataclasses
import json
import re
from collections.abc import Sequence

from evaluator.errors import BadUsage
from evaluator.gateway.messages import MODEL_IN_PATH, ProviderReply, ProviderRequest
from evaluator.gateway.providers import BEDROCK, PROVIDERS, VERTEX, likely_providers
from evaluator.text import listing, quote
from evaluator.trace.names import name_key

_PREFIXES = {
    name: each.name for each in (*PROVIDERS, BEDROCK, VERTEX) for name in (each.name, *each.aliases)
}
_NAME = re.compile(r"\w[\w.:/@+-]*")
_ONE_API = (
    "A model can be swapped only for one behind the same API. For another provider's, run the "
    "crew on each with --trials N and --out DIR, and compare the reports."
)


def check_models(models: Sequence[str]) -> None:
    """Refuse model names that clearly cannot work, before any call is paid for."""
    for model in models:
        if not _NAME.fullmatch(model) or ".." in model or not _parse_model(model)[0]:
            raise BadUsage(f"--model: {quote(model)} is not a model's name, such as gpt-4o-mini.")
    homes = [set(providers) for model in models if (providers := _parse_model(model)[1])]
    if homes and not set.intersection(*homes):
        raise BadUsage(
            f"--model: {listing(models)} belong to different providers. {_ONE_API} If one "
            "server has them all, start each name with the crew's provider, as in openai/NAME."
        )


def _parse_model(model: str) -> tuple[str, tuple[str, ...]]:
    """Split a model into its name without a prefix, and the providers that the name suggests."""
    prefix, slash, name = model.partition("/")
    if slash and prefix.lower() in _PREFIXES:
        return name, (_PREFIXES[prefix.lower()],)
    return model, likely_providers(model)


class ModelSwap:
    """Rewrites one agent's requests, or every agent's, to use another model.

    Embedding requests keep their model.
    """

    def __init__(self, model: str, agent: str | None = None) -> None:
        self.model, self.agent = model, agent
        self._name, self._providers = _parse_model(model)
        self.swapped = 0
        self.callers: dict[str, None] = {}
        self.refusal: str | None = None

    def __call__(self, call: ProviderRequest, agent: str | None) -> ProviderRequest | ProviderReply:
        if not call.generates:
            return call
        self.callers |= {agent: None} if agent else {}
        if not self.is_for(agent):
            return call
        # Vertex AI and a host that is no known provider may serve any maker's models.
        is_particular = call.provider in _PREFIXES and call.provider != VERTEX.name
        if is_particular and self._providers and call.provider not in self._providers:
            return self._refuse(
                f"{agent or 'The crew'} calls {call.provider}, and {self.model} is "
                f"{self._providers[0]}'s. {_ONE_API} If {call.provider} serves it under that "
                f"name, write {call.provider}/{self.model}."
            )
        if not (swapped := self._with_model(call)):
            return self._refuse(f"The request to {call.provider}{call.path} names no model.")
        self.swapped += 1
        return swapped

    def is_for(self, agent: str | None) -> bool:
        return not self.agent or name_key(agent or "") == name_key(self.agent)

    def _with_model(self, call: ProviderRequest) -> ProviderRequest | None:
        """Set the model wherever the request names it: in its path, in its body, or in both."""
        path, in_path = MODEL_IN_PATH.subn(lambda _: self._name, call.path)
        try:
            body = json.loads(call.body)
        except (ValueError, RecursionError):
            body = None
        if isinstance(body, dict) and "model" in body:
            swapped = json.dumps(body | {"model": self._name}).encode()
            return dataclasses.replace(call, path=path, body=swapped)
        return dataclasses.replace(call, path=path) if in_path else None

    def _refuse(self, why: str) -> ProviderReply:
        self.refusal = self.refusal or why
        return ProviderReply.refusing(400, why)
