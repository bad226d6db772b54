"""The part of a report that gives one case's verdict, what went wrong, and each of its trials."""

from typing import Annotated, Literal

from pydantic import Field

from evaluator.checks.base import Layer, Outcome
from evaluator.checks.judgement import Judgement
from evaluator.report.model.base import FrozenModel
from evaluator.report.model.figures import PassRate, UsageTotals
from evaluator.report.model.gate import ControlRecord, GateRecord
from evaluator.report.model.history import CaseBaseline, TriageLabel
from evaluator.report.model.plan import CaseOutline
from evaluator.trace import NoticeKind, Status

Verdict = Literal["pass", "fail", "unsure", "known", "error", "skipped"]


class ReplayDivergence(FrozenModel):
    """The first request of a trial that its recording could not answer."""

    what: str
    diff: str = ""
    volatile: str | None = None
    """A pattern for the suite's `volatile`, if the text that changed differs in every trial."""


class FailureSummary(FrozenModel):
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
    service: str | None = None
    """The host of a service whose outage kept the trial from being graded."""


class DiagramStep(FrozenModel):
    """An arrow in the sequence diagram of a trial, or a gap where some are left out."""

    kind: Literal["request", "handoff", "tool", "reply", "gap"]
    source: str | None
    """An agent or a tool; None is the user."""
    target: str | None
    text: str
    status: Status = "ok"


class ExampleTrial(FrozenModel):
    """A failing trial, chosen to illustrate its case."""

    trial: int
    trace: str
    steps: list[DiagramStep]


class CheckRecord(FrozenModel):
    """The result of one check in one trial."""

    check: str
    layer: Layer | None = None
    outcome: Outcome
    message: str = ""
    critical: bool = False
    stale: bool = False
    """Whether the check names something that the crew does not have."""
    judged: Judgement | None = None
    line: int | None = None
    fingerprint: str = ""
    service: str | None = None
    """The host of a service whose outage kept the trial from being graded."""


class TrialNotice(FrozenModel):
    """A failure inside a trial, or a part of it that was out of sight. Neither is a verdict."""

    kind: NoticeKind | Literal["blind_spot"]
    message: str


class TrialRecord(FrozenModel):
    """The outcome, cost and check results of one trial."""

    number: int
    outcome: Outcome
    replayed: bool = False
    """Whether it is a replay in which a recording answered all of the crew's model calls."""
    trace: Annotated[str, Field(pattern=r"^[^\x00]*$")]
    """The trace's file, relative to the report."""
    trace_id: str = ""
    """The trace's id in an OTLP export."""
    seconds: float
    usage: UsageTotals = UsageTotals()
    checks: list[CheckRecord] = []
    notices: list[TrialNotice] = []
    crash: str | None = None
    """If the crew failed by not finishing, the type of its exception or else how it ended."""

    @property
    def counts(self) -> bool:
        """Whether it says anything about a pass rate: it was graded, and not replayed."""
        return self.outcome != "error" and not self.replayed

    @property
    def began_from_a_recording(self) -> bool:
        """Whether it counts, though a recording answered some of its model calls."""
        return self.counts and self.usage.replayed_calls > 0


class CaseReport(FrozenModel):
    """The verdict on one case, with the trials and the figures behind it."""

    name: str
    verdict: Verdict
    reason: str = ""
    """Why the gate gave that verdict, in a sentence."""
    blocking: bool = False
    """Whether it keeps the run from passing, by an error or by a failure that nothing excuses."""
    quarantined: bool = False
    """Whether a quarantine was in force, so that only its critical checks could block."""
    ready_for_release: bool = False
    """Whether it is quarantined, but has been steady for long enough not to need that."""
    line: int = 1
    tags: list[str] = []
    dataset: str | None = None
    min_pass_rate: float = 0.8
    trials: int = 0
    """The number of live trials that were graded."""
    passed: int = 0
    errors: int = 0
    replayed: int = 0
    divergence: ReplayDivergence | None = None
    needs_secret: bool = False
    """Whether it is an error only because a key or a variable had no value."""
    flaky: bool = False
    """Whether the case passed although some of its trials failed."""
    pass_rate: PassRate | None = None
    layers: dict[Layer, PassRate] = {}
    pass_k: dict[int, float] = {}
    """The chance that k trials all pass, for each k up to the number graded."""
    failures: list[FailureSummary] = []
    ungraded: list[FailureSummary] = []
    notes: list[str] = []
    example: ExampleTrial | None = None
    reproduce: str = ""
    """A shell command that runs this case again."""
    usage: UsageTotals = UsageTotals()
    records: list[TrialRecord] = []
    outline: CaseOutline | None = None
    fingerprints: dict[str, str] = {}
    """Fingerprints of each task, and of the prompt, tools and model of each agent that ran."""
    gate: GateRecord | None = None
    control: ControlRecord | None = None
    baseline: CaseBaseline | None = None
    triage: TriageLabel | None = None

    @property
    def fails_the_run(self) -> bool:
        """Whether it blocks because of how the crew behaved, and not because of an error."""
        return self.blocking and self.verdict != "error"

    @property
    def is_pooled(self) -> bool:
        """Whether it ran live against its baseline, and so is tested with the others that did."""
        gate = self.gate
        return bool(gate and gate.rule == "baseline" and gate.baseline and self.trials)

    @property
    def critical(self) -> bool:
        return any(failure.critical for failure in self.failures)
