"""The shape of `report.json`. Every view is rendered from this and nothing else.

All text here is plain text, and any of it may have come from a model or a fork.
"""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from evaluator.checks.base import Layer, Outcome
from evaluator.checks.judgement import Judgement
from evaluator.gate import Verdict
from evaluator.report.coverage import Coverage
from evaluator.report.hindsight import CaseBaseline, Cause, Comparison, Day, Drift, Label
from evaluator.report.outline import CaseOutline, Policy, ShardRecord
from evaluator.report.record import Record
from evaluator.trace import Status

REPORT_FORMAT = 1

RunVerdict = Literal["pass", "fail", "error"]


class Rate(Record):
    """A pass rate with its 95% Wilson interval."""

    rate: float
    low: float
    high: float


class UsageTotals(Record):
    live_calls: int = 0
    replayed_calls: int = 0
    tokens: int = 0
    cost_usd: float | None = None
    """None when a price is unknown."""


class Spend(Record):
    """What one agent, or the judge, paid one model for live calls."""

    role: Literal["crew", "judge"]
    agent: str | None = None
    model: str
    usage: UsageTotals


class Divergence(Record):
    """The first request of a trial that its recording could not answer."""

    what: str
    diff: str = ""


class Failure(Record):
    """One check's failures in one case, or one reason why trials could not be graded."""

    check: str
    """The check's key, `crew` for a crash, or `trial` for a fault outside the crew."""
    message: str
    """What was expected and what happened, in the commonest wording among the trials."""
    trials: int = 1
    layer: Layer | None = None
    critical: bool = False
    stale: bool = False
    line: int | None = None
    fingerprint: str = ""
    """Identifies the check by its content, from one run to the next."""


class Step(Record):
    """An arrow in the sequence diagram of a trial."""

    kind: Literal["request", "handoff", "tool", "reply"]
    source: str | None
    """An agent or a tool; None is the user."""
    target: str | None
    text: str
    status: Status = "ok"


class Example(Record):
    """A failing trial, chosen to illustrate its case."""

    trial: int
    trace: str
    steps: list[Step]


class CheckRecord(Record):
    check: str
    layer: Layer | None = None
    outcome: Outcome
    message: str = ""
    critical: bool = False
    stale: bool = False
    """It names something that the crew does not have."""
    judged: Judgement | None = None
    line: int | None = None
    fingerprint: str = ""


class TrialRecord(Record):
    number: int
    outcome: Outcome
    replayed: bool = False
    """A recording answered all of the crew's model calls."""
    trace: Annotated[str, Field(pattern=r"^[^\x00]*$")]
    """The trace's file, relative to the report."""
    trace_id: str = ""
    """Its id in an OTLP export."""
    seconds: float
    usage: UsageTotals = UsageTotals()
    checks: list[CheckRecord] = []

    @property
    def counts(self) -> bool:
        """Whether it says anything about a pass rate: it was graded, and not replayed."""
        return self.outcome != "error" and not self.replayed


class CaseReport(Record):
    name: str
    verdict: Verdict
    reason: str = ""
    """Why the gate gave that verdict, in a sentence."""
    blocking: bool = False
    """Whether it turns the run red: a failure that nothing excuses, or `unsure: fail`."""
    line: int = 1
    tags: list[str] = []
    dataset: str | None = None
    min_pass_rate: float = 0.8
    trials: int = 0
    """Graded live trials."""
    passed: int = 0
    errors: int = 0
    replayed: int = 0
    divergence: Divergence | None = None
    needs_secret: bool = False
    """It is an error only because a key or a variable had no value."""
    flaky: bool = False
    """It passed, but not in every trial."""
    pass_rate: Rate | None = None
    layers: dict[Layer, Rate] = {}
    pass_k: dict[int, float] = {}
    """The chance that k trials all pass, for each k up to the number graded."""
    failures: list[Failure] = []
    ungraded: list[Failure] = []
    notes: list[str] = []
    example: Example | None = None
    reproduce: str = ""
    """A shell command that runs this case again."""
    usage: UsageTotals = UsageTotals()
    records: list[TrialRecord] = []
    outline: CaseOutline | None = None
    fingerprints: dict[str, str] = {}
    """Of the prompt, tools and model of each agent that ran, and of each task's text."""
    baseline: CaseBaseline | None = None
    triage: Label | None = None

    @property
    def critical(self) -> bool:
        return any(failure.critical for failure in self.failures)


class DatasetReport(Record):
    """A dataset that is gated on the share of its rows that pass."""

    name: str
    verdict: RunVerdict
    rows: int
    passing: int
    min_rows_passing: float
    line: int = 1


class Report(Record):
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
    spending: list[Spend] = []
    coverage: Coverage | None = None
    pass_rate: Rate | None = None
    """Over the trials that each case runs whatever happens, with the cases weighted equally."""
    layers: dict[Layer, Rate] = {}
    pass_k: dict[int, float] = {}
    """Only for the k that every graded case reached."""
    notes: list[str] = []
    datasets: list[DatasetReport] = []
    cases: list[CaseReport] = []
    policy: Policy = Policy()
    shard: ShardRecord | None = None
    comparison: Comparison | None = None
    causes: list[Cause] = []
    drift: Drift | None = None
    trend: list[Day] = []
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
