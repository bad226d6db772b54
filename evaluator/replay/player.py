"""Answer one trial's model calls from one recording."""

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
    """A recorded call that has not been replayed yet, with its request ready to be compared."""

    call: RecordedCall
    request: MaskedRequest


class RecordingPlayer:
    """Finds the recorded reply for each request that a trial makes.

    Calls are matched by content, because parallel calls arrive in any order. Each recorded call is
    used once.
    """

    def __init__(
        self, calls: list[RecordedCall], matcher: RequestMatcher, *, resumes: bool = False
    ) -> None:
        self._matcher, self._resumes = matcher, resumes
        self._unused = [_UnusedCall(call, matcher.mask(call.request)) for call in calls]
        self._substitutions: list[Substitution] = []
        self.difference: RequestDifference | None = None
        """How the first request that had no match differed from the recording."""

    def answer(self, provider: str, path: str, request: Any) -> RecordedCall | None:
        """Return the recorded call that matches this request, or None if there is none.

        After one request has failed to match, so does every later one, unless the player was made
        with `resumes=True`.
        """
        if self.difference and not self._resumes:
            return None
        sent = self._matcher.mask(request)
        for index, unused in enumerate(self._unused):
            call = unused.call
            if (call.provider, call.path) != (provider, path):
                continue
            if (pairs := self._matcher.match(unused.request, sent)) is not None:
                del self._unused[index]
                self._substitutions += pairs
                reply = apply_substitutions(call.reply, self._substitutions)
                return call.model_copy(update={"reply": reply})
        self.difference = self.difference or self._difference(provider, path, request)
        return None

    def _difference(self, provider: str, path: str, request: Any) -> RequestDifference:
        if not self._unused:
            return RequestDifference("model call is new")
        nearest = self._nearest(request)
        if (nearest.provider, nearest.path) != (provider, path):
            return RequestDifference(
                "model changed", f"- {nearest.provider}{nearest.path}\n+ {provider}{path}"
            )
        return describe_difference(nearest.request, request, self._is_same)

    def _nearest(self, request: Any) -> RecordedCall:
        """Return the earliest of the unused calls that share the most parts with a request."""
        sent = request_parts(request)

        def in_common(call: RecordedCall) -> int:
            recorded = request_parts(call.request)
            old, new = recorded.get("messages", []), sent.get("messages", [])
            same_parts = sum(self._is_same(recorded.get(name), sent[name]) for name in sent)
            return same_parts + sum(map(self._is_same, old, new)) + 2 * (len(old) == len(new))

        return max((unused.call for unused in self._unused), key=in_common)

    def _is_same(self, recorded: Any, sent: Any) -> bool:
        mask = self._matcher.mask
        return self._matcher.match(mask(recorded), mask(sent)) is not None
