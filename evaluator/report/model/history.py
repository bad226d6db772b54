"""Declares the parts of `report.json` that compare a run with earlier runs."""

from typing import Literal

from evaluator.report.model.base import FrozenModel

BaselineStatus = Literal[
    "new failure", "worse", "known failure", "still failing", "fixed", "recovered", "steady"
]
TriageLabel = Literal[
    "regression", "failing crew", "flaky crew", "unstable judge", "stale test", "infrastructure"
]


class CaseBaseline(FrozenModel):
    """One case's results on the default branch, and how this run compares with them."""

    status: BaselineStatus | Literal["new case", "changed case", "no results"]
    passed: int = 0
    trials: int = 0
    changes: list[str] | None = None
    """For a regression, how the crew differs from the baseline. None if that is not known."""


class ValueChange(FrozenModel):
    """The earlier and the later value of a figure, such as a pass rate or a cost."""

    before: float
    after: float


class PassRateDrop(ValueChange):
    """A fall in pass rate, measured without the extra trials that earlier failures triggered."""

    p_value: float
    """The probability of a fall at least this large by chance alone."""
    cases: list[str] = []
    """The cases whose pass rate fell, largest fall first."""


class RunBaseline(FrozenModel):
    """Compares the run as a whole with the recent runs of the default branch."""

    runs: int
    commit: str | None = None
    """The commit of the baseline's latest run."""
    paired: PassRateDrop | None = None
    """The result of the paired test across the cases that did not fail individually."""
    dropped: bool = False
    """Whether that test proved a drop, which turns the run red."""
    changes: list[str] | None = None
    """When the rate dropped, how the crew differs from the baseline."""
    base_dropped_too: bool = False
    """Whether a drop was excused because a control run found the base commit no better."""
    cost_usd: ValueChange | None = None
    seconds: ValueChange | None = None
    """The time of one trial. Like the cost, it covers only the cases that both sides ran."""
    weakened: list[str] = []
    """One sentence for each way in which the suite asks less than on the default branch."""


class Drift(FrozenModel):
    """The pass rates that were significantly lower in the last week than in the weeks before."""

    suite: PassRateDrop | None = None
    cases: dict[str, ValueChange] = {}


class DailyTotals(FrozenModel):
    """The default branch's pass rate on one day, with the mean cost and time of a trial."""

    date: str
    commit: str | None = None
    pass_rate: float
    cost_usd: float | None = None
    seconds: float


class SharedCause(FrozenModel):
    """A group of failing or errored cases that show the same symptom."""

    triage: TriageLabel
    evidence: str
    cases: list[str]
