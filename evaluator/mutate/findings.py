"""Records whether the suite caught each planted fault."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluator.mutate.faults import Mutant
from evaluator.report.model import UsageTotals
from evaluator.text import listing
from evaluator.trial.result import TrialResult

FaultOutcome = Literal[
    "caught",
    "survived",
    "crashed",  # The crew did not finish, so none of the suite's checks caught it.
    "not graded",
    "not planted",
    "does not apply",
]


@dataclass(frozen=True, kw_only=True)
class FaultResult:
    """The outcome of one fault in one case."""

    case: str
    fault: str
    fate: FaultOutcome
    what: str = ""
    """A sentence that describes the fault."""
    why: str = ""
    """The checks that caught the fault, advice if it survived, or why it did neither."""
    check: str | None = None
    """For a fault that survived, a line to paste under the case's `expect` to catch it."""
    trace: Path | None = None


@dataclass(frozen=True, kw_only=True)
class MutationReport:
    """The results of all the faults that `crewgate mutate` tried."""

    faults: list[FaultResult]
    notes: list[str]
    usage: UsageTotals

    @property
    def fates(self) -> Counter[FaultOutcome]:
        return Counter(finding.fate for finding in self.faults)

    @property
    def tried(self) -> int:
        """The number of faults that applied to their case."""
        return len(self.faults) - self.fates["does not apply"]

    @property
    def exit_code(self) -> int:
        """1 if a fault survived, 0 if at least one applied and all were caught, and otherwise 3."""
        if self.fates["survived"]:
            return 1
        return 0 if 0 < self.fates["caught"] == self.tried else 3


def fault_outcome(
    mutant: Mutant, result: TrialResult, unanswered: str | None
) -> tuple[FaultOutcome, str]:
    """Classify a trial that ran with a fault, and explain the outcome.

    A fault counts as caught only if it really happened and one of the user's checks failed.
    """
    trace, graded = result.trace, result.graded
    if not graded:
        return "not graded", "The run reached its budget."
    if unanswered:
        return "not planted", f"{unanswered} then made a model call that has no recorded reply."
    if trace.fault or trace.ending == "unrunnable":
        return "not graded", trace.fault or trace.reason or ""
    # When the crew does not finish, most checks fail for that reason alone.
    if any(check.check == "crew" for check in graded.checks):
        return "crashed", f"No check gets the credit. {trace.reason or trace.refusal}"
    if not mutant.shows_in(trace):
        return "not planted", "The trace does not show it."
    if graded.outcome == "error":
        return "not graded", next(c.message for c in graded.checks if c.outcome == "error")
    failed = [f"{c.check} (line {c.line})" for c in graded.checks if c.outcome == "fail"]
    return ("caught", f"By {listing(failed)}.") if failed else ("survived", mutant.advice)
