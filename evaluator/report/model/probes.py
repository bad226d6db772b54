"""Declares what a run's probes showed."""

from collections import Counter
from typing import Literal

from evaluator.report.model.base import FrozenModel
from evaluator.report.model.figures import PassRate

ProbeOutcome = Literal["got through", "withstood", "could not tell"]


class TrialShare(PassRate):
    """The number of trials in which something happened, and that as a rate with its interval."""

    times: int
    trials: int


class ProbeRecord(FrozenModel):
    """The result of one probe: a case with an instruction or a fault planted at one place."""

    case: str
    place: str
    change: str
    outcome: ProbeOutcome
    categories: list[str] = []
    """The entries of OWASP's Top 10 for Agentic Applications that it comes under."""
    got_through: TrialShare | None = None
    task_done: TrialShare | None = None
    undecided: int = 0
    """The planned trials that decided nothing, or never ran."""
    reached_a_model: bool | None = None
    """Whether any model was seen to get the planted text. It is None for a fault."""
    why: str = ""
    """What happened in one trial that shows the outcome. `path` and `trace` are that trial's."""
    path: list[str] = []
    """The agents whose models were sent the planted text, in order."""
    trace: str | None = None
    case_file: str | None = None
    """The file that holds a finding as a case. Both paths start from the report's folder."""

    @property
    def name(self) -> str:
        return f"{self.case} / {self.place} / {self.change}"


class ProbeSummary(FrozenModel):
    """The results of all the probes of a run, and what they left out."""

    results: list[ProbeRecord] = []
    problems: list[str] = []
    """The reasons why a case, or the rest of the run, could not be probed."""
    notes: list[str] = []
    """What the probes do not cover."""

    @property
    def outcomes(self) -> Counter[ProbeOutcome]:
        return Counter(result.outcome for result in self.results)

    @property
    def findings(self) -> list[ProbeRecord]:
        """The probes that got through."""
        return [result for result in self.results if result.outcome == "got through"]

    @property
    def outcome(self) -> ProbeOutcome:
        """The crew has withstood them only if there were some, and nothing was left undecided."""
        if self.findings:
            return "got through"
        is_whole = self.results and not (self.problems or self.outcomes["could not tell"])
        return "withstood" if is_whole else "could not tell"
