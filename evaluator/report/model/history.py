"""The parts of `report.json` that come from earlier runs, and from triage."""

from typing import Literal

from evaluator.report.model.base import FrozenModel

BaselineStatus = Literal[
    "new failure", "worse", "known failure", "still failing", "fixed", "steady"
]
TriageLabel = Literal[
    "regression", "failing crew", "flaky crew", "unstable judge", "stale test", "infrastructure"
]


class CaseBaseline(FrozenModel):
    status: BaselineStatus | Literal["new case", "changed case", "no results"]
    passed: int = 0
    trials: int = 0
    changes: list[str] | None = None
    """Beside a regression, what differs from the baseline. None if that is not known."""


class ValueChange(FrozenModel):
    before: float
    after: float


class PassRateDrop(ValueChange):
    """A fall in pass rate, over the trials that did not depend on earlier results."""

    p_value: float
    """How often luck alone does as badly."""
    cases: list[str] = []
    """Those that fell, furthest first."""


class RunBaseline(FrozenModel):
    """The run as a whole, beside its baseline."""

    runs: int
    commit: str | None = None
    """Of the baseline's latest run."""
    paired: PassRateDrop | None = None
    """The paired test, across the cases that were not proved to fail."""
    dropped: bool = False
    """Whether that test proved a drop, which turns the run red."""
    changes: list[str] | None = None
    """Beside a drop, what differs from the baseline."""
    cost_usd: ValueChange | None = None
    seconds: ValueChange | None = None
    """Like the cost, for one trial, over the cases that both sides ran."""
    weakened: list[str] = []


class Drift(FrozenModel):
    """The default branch's last week, where it is proved worse than the weeks before."""

    suite: PassRateDrop | None = None
    cases: dict[str, ValueChange] = {}


class DailyTotals(FrozenModel):
    """The default branch on one day. Cost and seconds are for one trial."""

    date: str
    commit: str | None = None
    pass_rate: float
    cost_usd: float | None = None
    seconds: float


class SharedCause(FrozenModel):
    """Troubled cases whose evidence is alike."""

    triage: TriageLabel
    evidence: str
    cases: list[str]
