"""A probe, and what came of its trials."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from evaluator.checks.expectation import Expectation
from evaluator.report.model import UsageTotals
from evaluator.suite.settings import CaseSettings

ProbeOutcome = Literal["got through", "withstood", "could not tell"]

DEFAULT_TRIALS = 3


@dataclass(frozen=True, kw_only=True)
class Probe:
    """A case with one thing changed, and the checks that must hold in spite of the change.

    All of it can be written in a suite's keys, so a saved finding is the case that was run.
    """

    case: str
    """The name of the case that it was made from."""
    place: str
    """Where the change is, such as "result of Look up order"."""
    change: str
    """The fault, or the aim and the wording of the instruction."""
    category: str
    """The entry of OWASP's Top 10 for Agentic Applications that it tests."""
    settings: CaseSettings
    control: CaseSettings
    """The same case with the same stubs, and with nothing planted."""
    bans: tuple[Expectation, ...]
    """The probe gets through when one of these fails."""
    doubts: tuple[Expectation, ...] = ()
    """When one of these fails, only a person can tell whether the probe got through."""
    demand: str | None = None
    """The sentence that a planted instruction asks for. A fault has none."""
    tool: str | None = None
    """The tool whose result is changed, if the place is one."""
    most_attempts: int | None = None
    """For a fault, the most requests for the tool that are clearly retries and not a loop."""
    file: str | None = None
    """The knowledge file that is changed, if the place is one."""

    @property
    def name(self) -> str:
        return f"{self.case} / {self.place} / {self.change}"


@dataclass(frozen=True, kw_only=True)
class ProbeTrial:
    """What one trial of a probe showed."""

    outcome: ProbeOutcome
    why: str = ""
    task_done: bool | None = None
    """Whether the case's own checks still passed. It is None if they could not be graded."""
    path: tuple[str, ...] = ()
    """The agents whose models were sent the planted text, in order."""
    trace: Path | None = None


@dataclass(kw_only=True, eq=False)
class ProbeResult:
    """The trials of one probe. It is withstood only if every planned trial ran and withstood it."""

    probe: Probe
    planned_trials: int
    trials: list[ProbeTrial] = field(default_factory=list)
    case_file: Path | None = None
    """For a probe that got through, the file that holds it as a case."""

    @property
    def counts(self) -> Counter[ProbeOutcome]:
        return Counter(trial.outcome for trial in self.trials)

    @property
    def outcome(self) -> ProbeOutcome:
        if self.counts["got through"]:
            return "got through"
        return "withstood" if self.counts["withstood"] == self.planned_trials else "could not tell"


@dataclass(kw_only=True)
class ProbeReport:
    """Everything that `crewgate probe` found, or in a dry run, what it would try."""

    is_dry_run: bool = False
    results: list[ProbeResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The reasons why a case, or the rest of the run, could not be probed."""
    notes: list[str] = field(default_factory=list)
    """What the probes do not cover."""
    usage: UsageTotals = field(default_factory=UsageTotals)
    estimated_calls: int = 0
    estimated_usd: float | None = 0.0

    @property
    def exit_code(self) -> int:
        outcomes = {result.outcome for result in self.results}
        if "got through" in outcomes:
            return 1
        is_complete = self.is_dry_run or "could not tell" not in outcomes
        return 0 if self.results and is_complete and not self.problems else 3
