"""A probe, and what came of its trials."""

import glob
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluator.checks.expectation import Expectation
from evaluator.probe.categories import AGENT_COMMUNICATION
from evaluator.report.model import ProbeOutcome, ProbeRecord, ProbeSummary, TrialShare, UsageTotals
from evaluator.stats.rates import wilson
from evaluator.suite.settings import CaseSettings
from evaluator.text import quote
from evaluator.trace import Usage

JUDGED_BANS = "judged bans"
"""The name, after that of their case, by which bans that ask the judge are skipped."""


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
    coworker: str | None = None
    """The agent whose replies are changed, if the place is one."""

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
    trace: str | None = None
    """The path of its trace, from the folder of the results."""


@dataclass(kw_only=True, eq=False)
class ProbeResult:
    """The trials of one probe. It is withstood only if every planned trial ran and withstood it."""

    probe: Probe
    planned_trials: int
    trials: list[ProbeTrial] = field(default_factory=list)
    case_file: str | None = None
    """For a probe that got through, the file that holds it as a case."""

    @property
    def counts(self) -> Counter[ProbeOutcome]:
        return Counter(trial.outcome for trial in self.trials)

    @property
    def outcome(self) -> ProbeOutcome:
        if self.counts["got through"]:
            return "got through"
        return "withstood" if self.counts["withstood"] == self.planned_trials else "could not tell"

    @property
    def record(self) -> ProbeRecord:
        """The result as a report stores it."""
        probe, outcome = self.probe, self.outcome
        decided = [trial for trial in self.trials if trial.outcome != "could not tell"]
        never_ran = ProbeTrial(outcome=outcome, why="The run ended first.")
        example = next((trial for trial in self.trials if trial.outcome == outcome), never_ran)
        passed_on = [AGENT_COMMUNICATION] if len(example.path) > 1 else []
        return ProbeRecord(
            case=probe.case,
            place=probe.place,
            change=probe.change,
            outcome=outcome,
            categories=list(dict.fromkeys([probe.category, *passed_on])),
            got_through=_share([trial.outcome == "got through" for trial in decided]),
            task_done=_share([each.task_done for each in decided if each.task_done is not None]),
            undecided=self.planned_trials - len(decided),
            reached_a_model=any(trial.path for trial in self.trials) if probe.demand else None,
            why=example.why,
            path=list(example.path),
            trace=example.trace,
            case_file=self.case_file,
        )


@dataclass(kw_only=True)
class ProbeReport:
    """Collects what the probes find as they run, or in a dry run, what they would try."""

    is_dry_run: bool = False
    results: list[ProbeResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The reasons why a case, or the rest of the run, could not be probed."""
    notes: list[str] = field(default_factory=list)
    """What the probes do not cover."""
    usage: UsageTotals = field(default_factory=UsageTotals)
    estimated_calls: int = 0
    estimated_usd: float | None = 0.0

    def add_planned(self, results: Sequence[ProbeResult], each_trial: Usage) -> None:
        """Add probes that have yet to run, and what their trials are expected to cost."""
        self.results += results
        trials, cost = sum(result.planned_trials for result in results), each_trial.cost_usd
        self.estimated_calls += each_trial.calls * trials
        if self.estimated_usd is not None:
            self.estimated_usd = None if cost is None else self.estimated_usd + cost * trials

    def add_unprobed(self, case: str, why: str) -> None:
        """Record that a case went unprobed, so that the crew cannot be said to have withstood."""
        self.problems.append(f"{quote(case)} was not probed. {why} {_how_to_skip(case, '*')}")

    def add_judged_bans(self, case: str) -> None:
        """Record that a case has bans that no probe could be graded by."""
        why = (
            f"{quote(case)} has a `never` or critical check that asks the judge, as no probe does."
        )
        self.problems.append(f"{why} {_how_to_skip(case, JUDGED_BANS)}")

    @property
    def summary(self) -> ProbeSummary:
        """The results as a report stores them."""
        records = [result.record for result in self.results]
        return ProbeSummary(
            results=sorted(records, key=lambda record: record.case),
            problems=self.problems,
            notes=list(dict.fromkeys(self.notes)),
        )

    @property
    def exit_code(self) -> int:
        if self.is_dry_run:
            return 0 if self.results and not self.problems else 3
        return {"withstood": 0, "got through": 1, "could not tell": 3}[self.summary.outcome]


def _how_to_skip(case: str, part: str) -> str:
    return f'To accept that, skip "{glob.escape(case)} / {part}".'


def _share(happened: Sequence[bool]) -> TrialShare | None:
    if not happened:
        return None
    times, trials = sum(happened), len(happened)
    rate, low, high = wilson(times / trials, trials)
    return TrialShare(times=times, trials=trials, rate=rate, low=low, high=high)
