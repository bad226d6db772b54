"""What became of each fault."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluator.mutate.faults import Mutant
from evaluator.report.model import UsageTotals
from evaluator.run.results import TrialResult
from evaluator.text import listing

FaultOutcome = Literal[
    "caught",
    "survived",
    "crashed",  # The trial failed, but not by any check of the suite's.
    "not graded",
    "not planted",
    "does not apply",
]


@dataclass(frozen=True, kw_only=True)
class FaultResult:
    case: str
    fault: str
    fate: FaultOutcome
    what: str = ""
    why: str = ""
    """The checks that caught it, what to do about a survivor, or why it was neither."""
    check: str | None = None
    """For a survivor, a line to paste under the case's `expect`."""
    trace: Path | None = None


@dataclass(frozen=True, kw_only=True)
class MutationReport:
    faults: list[FaultResult]
    notes: list[str]
    usage: UsageTotals

    @property
    def fates(self) -> Counter[FaultOutcome]:
        return Counter(finding.fate for finding in self.faults)

    @property
    def tried(self) -> int:
        return len(self.faults) - self.fates["does not apply"]

    @property
    def exit_code(self) -> int:
        """As for a run: a miss outranks a doubt, and nothing checked is never a pass."""
        if self.fates["survived"]:
            return 1
        return 0 if 0 < self.fates["caught"] == self.tried else 3


def fault_outcome(
    mutant: Mutant, result: TrialResult, unanswered: str | None
) -> tuple[FaultOutcome, str]:
    """A fault is caught only if it happened, and a check that the user wrote failed on it."""
    trace, graded = result.trace, result.graded
    if not graded:
        return "not graded", "The run reached its budget."
    if unanswered:
        return "not planted", f"{unanswered} then made a model call that there is no reply to."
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
