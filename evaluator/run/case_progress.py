"""The trials that one case has had so far."""

from collections import Counter
from dataclasses import dataclass, field, replace

from evaluator.checks.base import Outcome
from evaluator.plan import PlannedCase
from evaluator.report.example import example_trial
from evaluator.report.model import ControlRecord, ExampleTrial, ReplayDivergence, TrialRecord
from evaluator.trace import Trace
from evaluator.verdicts.case import Decision, decide_case, trials_wanted, why_irreplaceable
from evaluator.verdicts.counts import TrialCounts
from evaluator.verdicts.failures import ways_of_failing

_MOST_DIGESTS = 3
"""The most forms of one prompt that are kept, since a task's text may differ in every trial."""


@dataclass(eq=False)
class CaseProgress:
    """Accumulates the trials of one case during a run."""

    planned: PlannedCase
    records: list[TrialRecord] = field(default_factory=list)
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    """The number of live trials that failed in each way."""
    reused: list[TrialRecord] = field(default_factory=list)
    """The graded trials that began from a recording."""
    before_control: tuple[int, int] | None = None
    """The passes and failures when the gate decided, if a control run has added trials since."""
    control: ControlRecord | None = None
    launched: int = 0
    critical_failure: bool = False
    unrunnable: bool = False
    app_did_not_start: bool = False
    example: ExampleTrial | None = None
    """The earliest trial that failed."""
    notes: dict[str, None] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    """The fingerprints of prompts, tools and models, from all of the case's traces together."""
    replay: TrialRecord | None = None
    """The trial that a recording answered in full. It is no part of any pass rate."""
    divergence: ReplayDivergence | None = None
    missing_secret: str | None = None
    """A message that names the key or variable without which no live trial can run."""
    obstacle: str | None = None
    """A message that says why the case cannot pass on these trials, whatever they show."""
    bypassed_gateway: bool = False
    """Whether some of its model calls bypassed the gateway."""

    @property
    def counts(self) -> TrialCounts:
        counts = TrialCounts(
            passed=self.outcomes["pass"],
            failed=self.outcomes["fail"],
            errors=self.outcomes["error"],
            failures=self.failures,
            before_control=self.before_control,
            critical_failure=self.critical_failure,
            unrunnable=self.unrunnable,
            app_did_not_start=self.app_did_not_start,
            replay=self.replay.outcome if self.replay else None,
            missing_secret=self.missing_secret,
            obstacle=self.obstacle,
        )
        if not self.reused:
            return counts
        outcomes = self.outcomes - Counter(record.outcome for record in self.reused)
        ways = Counter(way for record in self.reused for way in ways_of_failing(record))
        live = replace(
            counts, passed=outcomes["pass"], failed=outcomes["fail"], failures=self.failures - ways
        )
        return replace(counts, wholly_live=live)

    @property
    def wanted(self) -> int:
        """The number of trials to launch next."""
        return trials_wanted(self.planned.gate, self.counts)

    def verdict(self) -> Decision:
        """Decide the case on the trials that it has had so far."""
        if self.planned.skipped:
            return Decision("skipped", self.planned.skipped)
        return decide_case(
            self.planned.gate, self.counts, self.control, allow_known=self.planned.allow_known
        )

    def next_number(self) -> int:
        """Reserve the number of the case's next trial."""
        self.launched += 1
        return self.launched

    def add(self, record: TrialRecord) -> None:
        """Count a graded trial towards the verdict."""
        self.records.append(record)
        if record.replayed and record.outcome != "error":
            self.replay = record
        else:
            self.outcomes[record.outcome] += 1
            self.failures.update(ways_of_failing(record))
        if record.began_from_a_recording:
            self.reused.append(record)
        self.critical_failure |= any(c.critical and c.outcome == "fail" for c in record.checks)
        self.obstacle = self.obstacle or why_irreplaceable(record)

    def add_trace(self, trace: Trace, record: TrialRecord) -> None:
        """Keep what the report needs from a trial's trace, so that the trace can be let go."""
        self.unrunnable |= trace.ending == "unrunnable"
        self.app_did_not_start |= trace.ending == "unrunnable" and bool(trace.app_failure)
        self.notes |= dict.fromkeys(trace.notes)
        for what, seen in trace.fingerprints.items():
            digests = {*self.fingerprints.get(what, seen).split("+"), *seen.split("+")}
            self.fingerprints[what] = "+".join(sorted(digests)[:_MOST_DIGESTS])
        if record.outcome == "fail" and not (self.example and self.example.trial < trace.trial):
            self.example = example_trial(trace, record.trace)
