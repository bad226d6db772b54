"""Playing one recording to one trial."""

from dataclasses import dataclass
from typing import Any

from evaluator.replay.difference import RequestDifference, describe_difference, request_parts
from evaluator.replay.recording import RecordedCall
from evaluator.replay.volatile import (
    MaskedRequest,
    RequestMatcher,
    Substitution,
    apply_substitutions,
)


@dataclass(frozen=True)
class _UnusedCall:
    call: RecordedCall
    outline: MaskedRequest


class RecordingPlayer:
    """Calls are matched by content, since parallel ones come in any order. Each is used once."""

    def __init__(
        self, calls: list[RecordedCall], volatility: RequestMatcher, *, resumes: bool = False
    ) -> None:
        self._volatility, self._resumes = volatility, resumes
        self._waiting = [_UnusedCall(call, volatility.outline(call.request)) for call in calls]
        self._renamed: list[Substitution] = []
        self.difference: RequestDifference | None = None
        """How the first request that was not answered differed."""

    def answer(self, provider: str, path: str, request: Any) -> RecordedCall | None:
        """The recorded call, or None from the first that differs onwards, unless it `resumes`."""
        if self.difference and not self._resumes:
            return None
        sent = self._volatility.outline(request)
        for index, waiting in enumerate(self._waiting):
            call = waiting.call
            if (call.provider, call.path) != (provider, path):
                continue
            if (pairs := self._volatility.explain(waiting.outline, sent)) is not None:
                del self._waiting[index]
                self._renamed += pairs
                reply = apply_substitutions(call.reply, self._renamed)
                return call.model_copy(update={"reply": reply})
        self.difference = self.difference or self._difference(provider, path, request)
        return None

    def _difference(self, provider: str, path: str, request: Any) -> RequestDifference:
        if not self._waiting:
            return RequestDifference("model call is new")
        nearest = self._nearest(request)
        if (nearest.provider, nearest.path) != (provider, path):
            return RequestDifference(
                "model changed", f"- {nearest.provider}{nearest.path}\n+ {provider}{path}"
            )
        return describe_difference(nearest.request, request, self._is_same)

    def _nearest(self, request: Any) -> RecordedCall:
        """The call with the most parts in common, and of those the next in order."""
        sent = request_parts(request)

        def in_common(call: RecordedCall) -> int:
            recorded = request_parts(call.request)
            old, new = recorded.get("messages", []), sent.get("messages", [])
            same_parts = sum(self._is_same(recorded.get(name), sent[name]) for name in sent)
            return same_parts + sum(map(self._is_same, old, new)) + 2 * (len(old) == len(new))

        return max((waiting.call for waiting in self._waiting), key=in_common)

    def _is_same(self, recorded: Any, sent: Any) -> bool:
        outline = self._volatility.outline
        return self._volatility.explain(outline(recorded), outline(sent)) is not None
