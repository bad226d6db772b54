"""A case's trials so far, and what follows from them."""

from collections import Counter
from dataclasses import dataclass, field

from evaluator.plan.model import PlannedCase
from evaluator.report.example import example_trial
from evaluator.report.model import ExampleTrial, ReplayDivergence, TrialRecord, Verdict
from evaluator.text import count
from evaluator.trace import Trace

_SPARE_TRIALS = 2
_MOST_DIGESTS = 3  # A task's text may be built anew in every trial.


@dataclass
class CaseProgress:
    planned: PlannedCase
    records: list[TrialRecord] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    launched: int = 0
    critical: bool = False
    unrunnable: bool = False
    example: ExampleTrial | None = None
    notes: dict[str, None] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Those of its traces together."""
    replay: TrialRecord | None = None
    """It can pass the case or call for live trials, and is no part of any rate."""
    divergence: ReplayDivergence | None = None
    missing_secret: str | None = None
    """Which secret it cannot go live without."""
    bypassed_gateway: bool = False
    """Some of its model calls went round the gateway."""

    def next_number(self) -> int:
        self.launched += 1
        return self.launched

    @property
    def graded(self) -> int:
        return self.outcomes["pass"] + self.outcomes["fail"]

    def add(self, trace: Trace, record: TrialRecord) -> None:
        self.records.append(record)
        if record.replayed and record.outcome != "error":
            self.replay = record
        else:
            self.outcomes[record.outcome] += 1
        self.critical |= any(c.critical and c.outcome == "fail" for c in record.checks)
        self.unrunnable |= trace.ending == "unrunnable"
        self.notes |= dict.fromkeys(trace.notes)
        for what, seen in trace.fingerprints.items():
            digests = {*self.fingerprints.get(what, seen).split("+"), *seen.split("+")}
            self.fingerprints[what] = "+".join(sorted(digests)[:_MOST_DIGESTS])
        if record.outcome == "fail" and not (self.example and self.example.trial < trace.trial):
            self.example = example_trial(trace, record.trace)

    @property
    def wanted(self) -> int:
        """How many trials to launch next."""
        if self.critical or self.unrunnable or self._mostly_errors or self._replay_passed:
            return 0
        return self.planned.gate.needed(self.outcomes["pass"], self.outcomes["fail"])

    @property
    def _replay_passed(self) -> bool:
        return self.replay is not None and self.replay.outcome == "pass"

    @property
    def _mostly_errors(self) -> bool:
        """Errored trials are replaced until they outnumber the graded ones, and the minimum."""
        return self.outcomes["error"] > max(
            self.graded, self.planned.gate.min_trials, _SPARE_TRIALS
        )

    def verdict(self) -> tuple[Verdict, str]:
        """With its reason, in a sentence."""
        if self.planned.skipped:
            return "skipped", self.planned.skipped
        if self.critical:
            return "fail", "A critical check failed."
        if self._replay_passed:
            return "pass", "Its replay passed."
        if self.replay and self.missing_secret and not self.graded:
            return "fail", "Its replay failed, and there is no key to confirm that with."
        return self._on_live_trials()

    def _on_live_trials(self) -> tuple[Verdict, str]:
        gate, passed, failed = self.planned.gate, self.outcomes["pass"], self.outcomes["fail"]
        rate = f"{passed} of {count(self.graded, 'trial')} passed"
        minimum = f"the minimum of {gate.minimum * 100:g}%"
        decided = gate.decide(passed, failed)
        if (failed and gate.minimum == 1) or (decided == "fail" and gate.rule == "exact"):
            return "fail", f"{rate}, which is below {minimum}."
        if decided == "fail":
            return "fail", f"{rate}, which proves it below {minimum}."
        if decided == "unsure" and gate.trials_to_fail is None:
            return "unsure", f"{rate}. The tier's `trials.max` is too low ever to prove a failure."
        if decided == "unsure":
            return "unsure", f"{rate}, too close to {minimum} to tell."
        return ("pass", f"{rate}.") if decided else ("error", self._why_undecided(rate))

    def _why_undecided(self, rate: str) -> str:
        if self.missing_secret:
            return f"It was not run. {self.missing_secret}"
        if self.unrunnable:
            return "The crew could not start."
        if self._mostly_errors:
            errors = self.outcomes["error"]
            return f"{errors} of {count(len(self.records), 'trial')} could not be graded."
        if self.replay and not self.graded:
            return "Its replay failed, and no live trial was graded to confirm that."
        if not self.graded:
            return "The run ended before any of its trials was graded."
        return f"The run ended before it was decided: {rate}."
