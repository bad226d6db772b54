"""Answers a trial's requests to services from a recording."""

import base64
from collections.abc import Sequence
from typing import Any

from evaluator.replay.recording import RecordedRequest
from evaluator.replay.volatile import RequestMatcher, Substitution, apply_substitutions

READ_METHODS = ("GET", "HEAD", "OPTIONS")
"""A request with one of these methods is taken to change nothing at its service."""


class ServicePlayer:
    """Plays the service requests of one recording to one trial.

    Requests are matched by content, since parallel ones come in any order. A write is answered
    once. A read may be repeated, but never gets a reply that was recorded after a write which this
    trial has not made: that would show the effect of something that the crew no longer does. Nor
    does it get one from before a write that this trial has made at the same host.
    """

    def __init__(self, recorded: Sequence[RecordedRequest], matcher: RequestMatcher) -> None:
        self._matcher = matcher
        self._recorded = [(each, matcher.mask(each.request)) for each in recorded]
        self._used: set[int] = set()
        self._writes: list[int] = []
        """The positions in the recording of the writes that this trial has made."""
        self._substitutions: list[Substitution] = []

    def answer(self, request: dict[str, Any]) -> tuple[RecordedRequest, bytes] | None:
        """Return the matching record and the body to reply with, or None if there is none."""
        sent, is_read = self._matcher.mask(request), request["method"] in READ_METHODS
        matches = {
            index: pairs
            for index, (_, masked) in enumerate(self._recorded)
            if (self._is_current(index) if is_read else index not in self._used)
            and (pairs := self._matcher.match(masked, sent)) is not None
        }
        if not matches:
            return None
        index = max(matches, key=self._freshness) if is_read else min(matches)
        self._used.add(index)
        if not is_read:
            self._writes.append(index)
        self._substitutions += matches[index]
        recorded = self._recorded[index][0]
        if recorded.is_base64:
            return recorded, base64.b64decode(recorded.reply)
        return recorded, apply_substitutions(recorded.reply, self._substitutions).encode()

    def nearest(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """Return the recorded request that an unmatched one most likely replaces."""
        unused = [each.request for i, (each, _) in enumerate(self._recorded) if i not in self._used]
        return max(
            unused,
            key=lambda old: (old["url"] == request["url"], old["method"] == request["method"]),
            default=None,
        )

    def _is_current(self, index: int) -> bool:
        """Return whether a recorded read still shows its service as this trial has left it."""
        read = self._recorded[index][0]
        later = [self._recorded[write][0] for write in self._writes if write > index]
        is_stale = any(_host(write) == _host(read) for write in later)
        return not is_stale and read.writes_before <= len(self._writes) - len(later)

    def _freshness(self, index: int) -> tuple[int, bool, int]:
        """Rank replies to one read: after the most writes, in order, and then the last again."""
        is_new = index not in self._used
        return self._recorded[index][0].writes_before, is_new, -index if is_new else index


def _host(recorded: RecordedRequest) -> str:
    return str(recorded.request["url"]).partition("://")[2].partition("/")[0]
