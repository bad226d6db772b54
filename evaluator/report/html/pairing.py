"""Pairs each failing trial with a passing one, and finds the first row where they differ."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaluator.report.html.timeline import TimelineRow
from evaluator.report.model import TrialRecord


@dataclass(frozen=True, slots=True)
class TimelineDigest:
    """Hashes of what each row of a timeline did and said, for comparing two trials."""

    actions: tuple[str, ...]
    words: tuple[str, ...]

    @classmethod
    def of(cls, rows: Sequence[TimelineRow]) -> "TimelineDigest":
        """Build the digest. Strings are interned, since trials of one case mostly repeat them."""
        return cls(tuple(sys.intern(row.action) for row in rows), tuple(row.words for row in rows))

    def first_difference(self, other: "TimelineDigest") -> int | None:
        """Return the first row whose action differs or, if none does, whose text differs."""
        for ours, theirs in ((self.actions, other.actions), (self.words, other.words)):
            for number, (a, b) in enumerate(zip(ours, theirs, strict=False)):
                if a != b:
                    return number
        return None


def closest_passing_trials(
    records: Sequence[TrialRecord], digests: Mapping[int, TimelineDigest]
) -> dict[int, dict[str, int | None]]:
    """For each failing trial, find the passing trial that matches it for the most rows.

    Each value gives that trial and the first row that differs. Trials are identified by their index
    in `records`.
    """
    passing: dict[tuple[str, ...], int] = {}
    for n in sorted(digests):
        if records[n].outcome == "pass":
            passing.setdefault(digests[n].actions, n)

    def peer(ours: TimelineDigest) -> dict[str, int | None]:
        nearest = passing.get(ours.actions)
        if nearest is None:
            nearest = max(passing.values(), key=lambda n: ours.first_difference(digests[n]) or 0)
        return {"trial": nearest, "parting": ours.first_difference(digests[nearest])}

    return {n: peer(digests[n]) for n in digests if passing and records[n].outcome == "fail"}
