"""The top of a report: the run as a whole."""

from collections import Counter
from typing import Literal

from evaluator.checks.base import Layer
from evaluator.report.model.base import FrozenModel
from evaluator.report.model.case import CaseReport, Verdict
from evaluator.report.model.coverage import Coverage
from evaluator.report.model.figures import ModelSpending, PassRate, UsageTotals
from evaluator.report.model.history import DailyTotals, Drift, RunBaseline, SharedCause
from evaluator.report.model.plan import RunPolicy, ShardRecord

REPORT_FORMAT = 1

RunVerdict = Literal["pass", "fail", "error"]


class DatasetReport(FrozenModel):
    """A dataset that is gated on the share of its rows that pass."""

    name: str
    verdict: RunVerdict
    rows: int
    rows_passing: int
    min_rows_passing: float
    line: int = 1


class Report(FrozenModel):
    format: int = REPORT_FORMAT
    crewgate: str = ""
    """The version that wrote it."""
    suite: str = "crewgate.yaml"
    """The suite's path from the working folder, with forward slashes."""
    tier: str
    verdict: RunVerdict
    complete: bool = True
    """False when the run was cancelled or cut short."""
    problem: str | None = None
    """What stopped the run, cause first. It can have several lines, such as a build's log."""
    commit: str | None = None
    started_at: str = ""
    seconds: float = 0.0
    sandbox: str | None = None
    framework: str | None = None
    models: list[str] = []
    """As the providers named them in their replies."""
    usage: UsageTotals = UsageTotals()
    judge_usage: UsageTotals | None = None
    """The judge's share of `usage`, where one was called."""
    spending: list[ModelSpending] = []
    coverage: Coverage | None = None
    pass_rate: PassRate | None = None
    """Over the trials that each case runs whatever happens, with the cases weighted equally."""
    layers: dict[Layer, PassRate] = {}
    pass_k: dict[int, float] = {}
    """Only for the k that every graded case reached."""
    notes: list[str] = []
    datasets: list[DatasetReport] = []
    cases: list[CaseReport] = []
    policy: RunPolicy = RunPolicy()
    shard: ShardRecord | None = None
    baseline: RunBaseline | None = None
    causes: list[SharedCause] = []
    drift: Drift | None = None
    trend: list[DailyTotals] = []
    """The default branch over the last four weeks, oldest first."""

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "fail": 1, "error": 3}[self.verdict]

    @property
    def only_lacks_secrets(self) -> bool:
        """Nothing failed, and nothing else kept any case from a verdict."""
        errors = [case for case in self.cases if case.verdict == "error"]
        return self.verdict == "error" and bool(errors) and all(c.needs_secret for c in errors)

    @property
    def trials(self) -> int:
        return sum(case.trials for case in self.cases)

    @property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(case.verdict for case in self.cases)
