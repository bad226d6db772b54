"""The top level of a report, which describes the run as a whole."""

from collections import Counter
from typing import Any, Literal

from pydantic import model_validator

from evaluator.checks.base import Layer
from evaluator.report.model.base import FrozenModel
from evaluator.report.model.case import CaseReport, TrialRecord, Verdict
from evaluator.report.model.coverage import Coverage
from evaluator.report.model.figures import ModelSpending, PassRate, UsageTotals
from evaluator.report.model.history import DailyTotals, Drift, RunBaseline, SharedCause
from evaluator.report.model.judge import JudgeMeasurement
from evaluator.report.model.plan import RunPolicy, ShardRecord
from evaluator.report.model.probes import ProbeSummary

REPORT_FORMAT = 1
REGRADED_NOTE = "These trials were graded again from saved traces. The crew did not run."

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
    """The result of one run, as stored in `report.json`. Every view is rendered from it."""

    format: int = REPORT_FORMAT
    crewgate: str = ""
    """The version of crewgate that wrote the report."""
    suite: str = "crewgate.yaml"
    """The suite's path from the working folder, with forward slashes."""
    tier: str
    verdict: RunVerdict
    complete: bool = True
    """False when the run was cancelled or cut short."""
    regraded: bool = False
    """Whether its trials came from saved traces, and not from running the crew."""
    problem: str | None = None
    """What stopped the run, cause first. It can have several lines, such as a build's log."""
    commit: str | None = None
    started_at: str = ""
    seconds: float = 0.0
    sandbox: str | None = None
    framework: str | None = None
    models: list[str] = []
    """The models that answered, as the providers named them in their replies."""
    usage: UsageTotals = UsageTotals()
    judge_usage: UsageTotals | None = None
    """The judge's share of `usage`, where one was called."""
    judge_measurements: list[JudgeMeasurement] = []
    """What the labels beside the suite show, whether or not this run used those judges."""
    spending: list[ModelSpending] = []
    coverage: Coverage | None = None
    pass_rate: PassRate | None = None
    """The mean of the cases' rates, over the trials that each case runs whatever happens."""
    layers: dict[Layer, PassRate] = {}
    pass_k: dict[int, float] = {}
    """The chance that k trials of a case all pass, for each k that every graded case reached."""
    notes: list[str] = []
    datasets: list[DatasetReport] = []
    cases: list[CaseReport] = []
    probes: ProbeSummary | None = None
    """What the probes showed, if the tier has any."""
    policy: RunPolicy = RunPolicy()
    shard: ShardRecord | None = None
    baseline: RunBaseline | None = None
    causes: list[SharedCause] = []
    drift: Drift | None = None
    trend: list[DailyTotals] = []
    """The default branch's results for each day of the last four weeks, oldest first."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, data: Any) -> Any:
        """Fill in `regraded` for a stored report that has no such field, and only a note."""
        if (
            isinstance(data, dict)
            and "regraded" not in data
            and isinstance(data.get("notes"), list)
        ):
            return data | {"regraded": REGRADED_NOTE in data["notes"]}
        return data

    def rated_trials(self, case: CaseReport) -> list[TrialRecord]:
        """Return those of a case's trials that count in the run's `pass_rate`."""
        return [record for record in case.records if record.counts][: self.policy.min_trials]

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "fail": 1, "error": 3}[self.verdict]

    @property
    def probe_verdict(self) -> RunVerdict:
        """What the probes alone would decide. A part of a suite may rightly have none to run."""
        probes, is_part = self.probes, self.shard or self.policy.filtered
        if not probes or (is_part and not (probes.results or probes.problems)):
            return "pass"
        if probes.findings:
            return "fail"
        return "pass" if probes.outcome == "withstood" else "error"

    @property
    def only_lacks_secrets(self) -> bool:
        """Whether a missing key or variable is the only thing that kept the run from passing."""
        errors = [case for case in self.cases if case.verdict == "error"]
        return self.verdict == "error" and bool(errors) and all(c.needs_secret for c in errors)

    @property
    def services_down(self) -> list[str]:
        """The hosts whose outages kept a case from getting a verdict."""
        errors = (each for case in self.cases if case.verdict == "error" for each in case.ungraded)
        return list(dict.fromkeys(error.service for error in errors if error.service))

    @property
    def trials(self) -> int:
        return sum(case.trials for case in self.cases)

    @property
    def verdicts(self) -> Counter[Verdict]:
        return Counter(case.verdict for case in self.cases)
