"""The parts of `report.json` that come from earlier runs, and from triage."""

from typing import Literal

from evaluator.report.model.base import Record

Standing = Literal["new failure", "worse", "known failure", "still failing", "fixed", "steady"]
Label = Literal[
    "regression", "failing crew", "flaky crew", "unstable judge", "stale test", "infrastructure"
]


class CaseBaseline(Record):
    status: Standing | Literal["new case", "changed case", "no results"]
    passed: int = 0
    trials: int = 0
    changes: list[str] | None = None
    """Beside a regression, what differs from the baseline. None if that is not known."""


class Shift(Record):
    before: float
    after: float


class Decline(Shift):
    """A fall in pass rate, over the trials that did not depend on earlier results."""

    p_value: float
    """How often luck alone does as badly."""
    cases: list[str] = []
    """Those that fell, furthest first."""


class RunBaseline(Record):
    """The run as a whole, beside its baseline."""

    runs: int
    commit: str | None = None
    """Of the baseline's latest run."""
    paired: Decline | None = None
    """The paired test, across the cases that were not proved to fail."""
    dropped: bool = False
    """Whether that test proved a drop, which turns the run red."""
    changes: list[str] | None = None
    """Beside a drop, what differs from the baseline."""
    cost_usd: Shift | None = None
    seconds: Shift | None = None
    """Like the cost, for one trial, over the cases that both sides ran."""
    weakened: list[str] = []


class Drift(Record):
    """The default branch's last week, where it is proved worse than the weeks before."""

    suite: Decline | None = None
    cases: dict[str, Shift] = {}


class Day(Record):
    """The default branch on one day. Cost and seconds are for one trial."""

    date: str
    commit: str | None = None
    pass_rate: float
    cost_usd: float | None = None
    seconds: float


class Cause(Record):
    """Troubled cases whose evidence is alike."""

    triage: Label
    evidence: str
    cases: list[str]
