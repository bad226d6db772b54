"""What an incident waits for, and how each night changes that."""

from collections.abc import Sequence
from typing import Literal

from evaluator.history.records import RunRecord
from evaluator.report.model import FrozenModel, Report, digest

_MOST_CASES = 400
"""With more, the whole suite is waited for: the list must fit in an issue."""
_RECOVERED = 0.1
"""A drop that one night narrowly fails to prove again is not over."""


class IncidentState(FrozenModel):
    kind: Literal["fail", "error", "waiting"]
    """How the latest night went. `waiting` is green, without showing that all is well again."""
    cases: list[str] = []
    """Fingerprints of the names of the cases that have yet to pass."""
    unchecked: bool = False
    """A whole night must be evaluated."""
    dropped: bool = False

    def names(self, report: Report) -> list[str]:
        waited = set(self.cases)
        return [case.name for case in report.cases if _key(case.name) in waited]


def incident_state_after(report: Report, before: IncidentState | None) -> IncidentState | None:
    """None when there is nothing to report, or nothing left to wait for."""
    before = before or IncidentState(kind="waiting")
    whole = report.complete and report.verdict != "error" and not report.policy.filtered
    cases = _waited_for(report, set(before.cases))
    too_many = len(cases) > _MOST_CASES
    unchecked = too_many or report.verdict == "error" or (before.unchecked and not whole)
    baseline = report.baseline
    dropped = bool(baseline and baseline.dropped) or (
        before.dropped and not (whole and _has_recovered(report))
    )
    if report.verdict == "pass" and not (cases or unchecked or dropped):
        return None
    kind = "waiting" if report.verdict == "pass" else report.verdict
    return IncidentState(kind=kind, cases=cases[:_MOST_CASES], unchecked=unchecked, dropped=dropped)


def last_good_commit(runs: Sequence[RunRecord], tier: str) -> str | None:
    nights = (run for run in reversed(runs) if run.is_whole_night and run.tier == tier)
    return next((run.commit for run in nights if run.verdict == "pass"), None)


def _waited_for(report: Report, before: set[str]) -> list[str]:
    """A case that has left the suite can never pass, so it is let go."""
    if not report.cases:
        return sorted(before)
    sound = {(each.name, each.line) for each in report.datasets if each.verdict == "pass"}
    return sorted(
        _key(case.name)
        for case in report.cases
        if case.blocking
        or (
            _key(case.name) in before
            and case.verdict != "pass"
            and (case.verdict == "skipped" or (case.dataset, case.line) not in sound)
        )
    )


def _has_recovered(report: Report) -> bool:
    """Without the history, which may be out of reach for a night, there is no telling."""
    baseline = report.baseline
    return bool(baseline and (not baseline.paired or baseline.paired.p_value >= _RECOVERED))


def _key(name: str) -> str:
    return digest(name)[:8]
