"""A case's trials so far, and what follows from them."""

from collections import Counter
from dataclasses import dataclass, field

from evaluator.gate import Verdict
from evaluator.report.model import Example, TrialRecord
from evaluator.run.plan import PlannedCase
from evaluator.text import count

_SPARE_TRIALS = 2


@dataclass
class Tally:
    planned: PlannedCase
    records: list[TrialRecord] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    launched: int = 0
    critical: bool = False
    unrunnable: bool = False
    example: Example | None = None
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def graded(self) -> int:
        return self.outcomes["pass"] + self.outcomes["fail"]

    @property
    def wanted(self) -> int:
        """How many trials to launch next."""
        if self.critical or self.unrunnable or self._mostly_errors:
            return 0
        return self.planned.gate.needed(self.outcomes["pass"], self.outcomes["fail"])

    @property
    def _mostly_errors(self) -> bool:
        """Errored trials are replaced until they outnumber the graded ones, and the minimum."""
        return self.outcomes["error"] > max(
            self.graded, self.planned.gate.min_trials, _SPARE_TRIALS
        )

    def verdict(self) -> tuple[Verdict, str]:
        """With its reason, in a sentence."""
        gate, passed, failed = self.planned.gate, self.outcomes["pass"], self.outcomes["fail"]
        rate = f"{passed} of {count(self.graded, 'trial')} passed"
        minimum = f"the minimum of {gate.minimum * 100:g}%"
        if self.planned.skipped:
            return "skipped", self.planned.skipped
        if self.critical:
            return "fail", "A critical check failed."
        match gate.decide(passed, failed):
            case "pass":
                return "pass", f"{rate}."
            case "fail" if gate.rule == "exact" or gate.minimum == 1:
                return "fail", f"{rate}, which is below {minimum}."
            case "fail":
                return "fail", f"{rate}, which proves it below {minimum}."
            case "unsure":
                return "unsure", f"{rate}, too close to {minimum} to tell."
        if failed and gate.minimum == 1:
            return "fail", f"{rate}, which is below {minimum}."
        if self.unrunnable:
            return "error", "The crew could not start."
        if self._mostly_errors:
            errors = self.outcomes["error"]
            return "error", f"{errors} of {count(len(self.records), 'trial')} could not be graded."
        if not self.graded:
            return "error", "The run ended before any of its trials was graded."
        return "error", f"The run ended before it was decided: {rate}."
