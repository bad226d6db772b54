"""Setting a failing trial beside a passing one, and finding the row at which they part."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evaluator.report.html.timeline import TimelineRow
from evaluator.report.model import TrialRecord


@dataclass(frozen=True, slots=True)
class Course:
    """Just enough of a timeline to compare it with another."""

    actions: tuple[str, ...]
    words: tuple[str, ...]

    @classmethod
    def of(cls, rows: Sequence[TimelineRow]) -> "Course":
        """Trials of a case mostly do the same things, so they share the strings."""
        return cls(tuple(sys.intern(row.action) for row in rows), tuple(row.words for row in rows))

    def parting(self, other: "Course") -> int | None:
        """The first row that does something else, or failing that, that says something else."""
        for ours, theirs in ((self.actions, other.actions), (self.words, other.words)):
            for number, (a, b) in enumerate(zip(ours, theirs, strict=False)):
                if a != b:
                    return number
        return None


def closest_passing_trials(
    records: Sequence[TrialRecord], digests: Mapping[int, Course]
) -> dict[int, dict[str, int | None]]:
    """For each failing trial, the passing one that stays with it longest, and their parting.

    Trials are known by their index in `records`.
    """
    passing: dict[tuple[str, ...], int] = {}
    for n in sorted(digests):
        if records[n].outcome == "pass":
            passing.setdefault(digests[n].actions, n)

    def peer(ours: Course) -> dict[str, int | None]:
        nearest = passing.get(ours.actions)
        if nearest is None:
            nearest = max(passing.values(), key=lambda n: ours.parting(digests[n]) or 0)
        return {"trial": nearest, "parting": ours.parting(digests[nearest])}

    return {n: peer(digests[n]) for n in digests if passing and records[n].outcome == "fail"}
