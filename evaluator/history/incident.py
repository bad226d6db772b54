"""Decides when an incident opens, and what must recover before it closes."""

from collections.abc import Sequence
from typing import Literal

from evaluator.history.records import RunRecord
from evaluator.report.model import FrozenModel, Report, digest

_MOST_CASES = 400
"""The most cases that fit in an issue's marker. With more, the whole suite must pass."""
_MOST_PROBES = 100
_RECOVERED = 0.1
"""A broad drop is over at this p-value. A night that barely misses significance is not enough."""


class IncidentState(FrozenModel):
    """What an open incident is waiting for. It is stored in the issue between nights."""

    kind: Literal["fail", "error", "waiting"]
    """The latest night's result. `waiting` means that it passed but did not show recovery."""
    cases: list[str] = []
    """The hashed names of the cases that must pass again."""
    probes: list[str] = []
    """The hashed names of the probes that got through, until a whole night has run without that."""
    unchecked: bool = False
    """Whether a complete, unfiltered nightly run must still be evaluated."""
    dropped: bool = False
    """Whether the suite's overall pass rate must return to its baseline."""

    def names(self, report: Report) -> list[str]:
        """Return the names of the report's cases that the incident is waiting for."""
        waited = set(self.cases)
        return [case.name for case in report.cases if _key(case.name) in waited]


def incident_state_after(report: Report, before: IncidentState | None) -> IncidentState | None:
    """Return the incident's state after this nightly run, or None if no incident is needed."""
    before = before or IncidentState(kind="waiting")
    whole = report.complete and report.verdict != "error" and not report.policy.filtered
    cases = _waited_for(report, set(before.cases))
    too_many = len(cases) > _MOST_CASES
    unchecked = too_many or report.verdict == "error" or (before.unchecked and not whole)
    baseline = report.baseline
    dropped = bool(baseline and baseline.dropped) or (
        before.dropped and not (whole and _has_recovered(report))
    )
    probes = {_key(result.name) for result in (report.probes.findings if report.probes else ())}
    probes.update(() if whole else before.probes)
    if report.verdict == "pass" and not (cases or probes or unchecked or dropped):
        return None
    kind = "waiting" if report.verdict == "pass" else report.verdict
    return IncidentState(
        kind=kind,
        cases=cases[:_MOST_CASES],
        probes=sorted(probes)[:_MOST_PROBES],
        unchecked=unchecked,
        dropped=dropped,
    )


def last_good_commit(runs: Sequence[RunRecord], tier: str) -> str | None:
    """Return the commit of the latest unfiltered nightly run of this tier that passed."""
    nights = (run for run in reversed(runs) if run.is_whole_night and run.tier == tier)
    return next((run.commit for run in nights if run.verdict == "pass"), None)


def _waited_for(report: Report, before: set[str]) -> list[str]:
    """List the cases that must still pass. A removed or quarantined one is not waited for."""
    if not report.cases:
        return sorted(before)
    sound = {(each.name, each.line) for each in report.datasets if each.verdict == "pass"}
    return sorted(
        _key(case.name)
        for case in report.cases
        if case.fails_the_run
        or (
            _key(case.name) in before
            and case.verdict != "pass"
            and not case.quarantined
            and (case.verdict == "skipped" or (case.dataset, case.line) not in sound)
        )
    )


def _has_recovered(report: Report) -> bool:
    """Whether a broad drop is over. If the history could not be read, assume that it is not."""
    baseline = report.baseline
    return bool(baseline and (not baseline.paired or baseline.paired.p_value >= _RECOVERED))


def _key(name: str) -> str:
    return digest(name)[:8]
