"""Chooses the earlier results that a case is held against."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evaluator.history.archive import History
from evaluator.history.baseline import BaselineRuns, comparable_runs
from evaluator.history.records import CaseRecord, RunRecord
from evaluator.stats import PassCount, pooled

_LATEST_NIGHTS = 3
"""A failure is known only if the case is below its minimum over this many of its latest runs."""


@dataclass(frozen=True, kw_only=True)
class CaseHistory:
    """The results of one case on the default branch, since the case last changed."""

    runs: Sequence[RunRecord]
    """Every comparable run, including those from before its rate last changed."""
    current: BaselineRuns
    """The runs at its present rate."""
    minimum: float
    """The lower of its minimum now and on the default branch, so raising one excuses nothing."""
    has_lasted: bool
    """Whether its present rate rests on more than one run that differs from those before it."""

    def usual(self, *, is_change: bool) -> BaselineRuns:
        """Return the runs to test against.

        Nights are held to the rate before a fall for as long as it lasts. A change is not blamed
        for a fall that came before it, but one bad night does not lower the bar for it either.
        """
        if is_change and self.has_lasted:
            return self.current
        return self.current.before_drop or self.current

    @property
    def known_failures(self) -> tuple[tuple[str, int], ...] | None:
        """The ways in which the case fails night after night, or None if it does not."""
        checks, records = self.current.now.checks, self.current.records
        latest = records[-_LATEST_NIGHTS:]
        passed, trials = pooled(record.tally(checks) for record in latest)
        is_failing = self.current.is_failing(self.minimum) and passed / trials < self.minimum
        if not (self.has_lasted and is_failing):
            return None
        recent, all_runs = _failure_counts(latest, checks), _failure_counts(records, checks)
        return tuple(sorted((way, all_runs[way]) for way in recent))

    def tally(self, *, is_change: bool) -> PassCount:
        """Return the passes and trials of the runs to test against."""
        return self.usual(is_change=is_change).tally()


def case_history(
    name: str, now: CaseRecord, minimum: float, past: History, *, is_change: bool
) -> CaseHistory | None:
    """Return the history of the case that `now` describes, or None if it has none."""
    if not (runs := comparable_runs(name, now, _reference_runs(past.runs, is_change))):
        return None
    current = BaselineRuns.among(name, now, runs)
    before = past.suite.cases.get(name) if past.suite else None
    return CaseHistory(
        runs=runs,
        current=current,
        minimum=min(minimum, before.min_pass_rate) if before else minimum,
        has_lasted=len(current.runs) > 1 or len(runs) == 1,
    )


def without_run(past: History, run: int, tier: str) -> History:
    """Leave out earlier attempts at this very CI job, which must not be its baseline."""
    others = [each for each in past.runs if not run or (each.run, each.tier) != (run, tier)]
    return replace(past, runs=others)


def _reference_runs(runs: Sequence[RunRecord], is_change: bool) -> Sequence[RunRecord]:
    """Compare changes with the runs since a lasting broad drop, and nights with those before it.

    A mixture would blame a pull request for the drop, and let the nights get used to it.
    """
    nights = (run for run in reversed(runs) if run.is_whole_night and run.verdict != "error")
    dropped = list(itertools.takewhile(lambda run: run.dropped, nights))
    if not dropped:
        return [run for run in runs if not (run.dropped and run.night)]
    began = next(index for index, run in enumerate(runs) if run is dropped[-1])
    if is_change and len(dropped) > 1:
        return runs[began:]
    return [run for run in runs[:began] if not (run.dropped and run.night)]


def _failure_counts(records: Sequence[CaseRecord], checks: Sequence[str]) -> Counter[str]:
    return sum((record.failure_counts(checks) for record in records), Counter())
