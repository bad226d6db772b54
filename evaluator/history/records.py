"""What is kept of a run: counts, scores, cost, latency and fingerprints, and no model's text."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from statistics import fmean

from pydantic import AwareDatetime, Field

from evaluator.report.model import (
    CaseOutline,
    CaseReport,
    FrozenModel,
    Report,
    RunVerdict,
    TrialRecord,
    Verdict,
    digest,
)
from evaluator.stats import PassCount

HISTORY_FORMAT = 1
CRASH = "crew"
"""Stands among a case's checks for a failure that is no check's."""


class CaseRecord(FrozenModel):
    definition: str
    verdict: Verdict
    checks: list[str]
    """The fingerprints of those that ran."""
    trials: list[int]
    """Graded live trials, in launch order. Bit i is set where `checks[i]` failed."""
    errors: int = 0
    scores: dict[str, float] = {}
    """The judge's mean, by check."""
    cost_usd: float | None = None
    seconds: float = 0.0
    """Like the cost, the mean for a trial."""
    crew: int = 0
    """Its place in the run's `crews`."""

    def tally(self, checks: Collection[str] | None = None, first: int | None = None) -> PassCount:
        """As if only these checks had run, and only the first so many trials."""
        trials = self.trials[:first]
        if checks is None or checks == self.checks:
            return trials.count(0), len(trials)
        mask = sum(1 << i for i, each in enumerate(self.checks) if each in checks)
        return sum(not failed & mask for failed in trials), len(trials)


class RunRecord(FrozenModel):
    format: int = HISTORY_FORMAT
    id: str
    """The same for each attempt at a job."""
    run: int = 0
    attempt: int = 1
    at: AwareDatetime
    commit: str | None = None
    tier: str
    night: bool = False
    filtered: bool = False
    verdict: RunVerdict
    dropped: bool = False
    min_trials: int = Field(ge=1)
    framework: str | None = None
    models: list[str] = []
    crews: list[dict[str, str]] = []
    """Each distinct set of fingerprints. Their names are hashed too: a flow can compose them."""
    cases: dict[str, CaseRecord] = {}

    @property
    def is_whole_night(self) -> bool:
        return self.night and not self.filtered

    def first_trials(self, name: str, checks: Collection[str] | None = None) -> PassCount:
        """Without confirmation trials: a case gets them for failing, so they would skew a rate."""
        passed, trials = self.cases[name].tally(checks, self.min_trials)
        return (passed, trials) if trials == self.min_trials else (0, 0)

    def fingerprints(self, name: str) -> dict[str, str]:
        index = self.cases[name].crew
        return self.crews[index] if 0 <= index < len(self.crews) else {}


class SuiteRecord(FrozenModel):
    """The suite as the default branch last ran it."""

    format: int = HISTORY_FORMAT
    run: int = 0
    cases: dict[str, CaseOutline]


def run_record_of(
    report: Report, *, run: int = 0, attempt: int = 1, night: bool = False
) -> RunRecord:
    """`run` is the CI job's number. Without one, a run is known by its start and its results."""
    crews: dict[tuple[tuple[str, str], ...], int] = {}
    cases = {}
    for case in report.cases:
        if case.outline and case.verdict != "skipped":
            crew = tuple(sorted((digest(what), seen) for what, seen in case.fingerprints.items()))
            checks = [CRASH, *case.outline.checks_in(report.tier)]
            index = crews.setdefault(crew, len(crews))
            cases[case.name] = _case(case, case.outline.definition, checks, index)
    origin = run or (report.started_at, report.seconds, [c.trials for c in cases.values()])
    return RunRecord(
        id=digest(origin, report.tier, report.policy.filtered and list(cases)),
        run=run,
        attempt=attempt,
        at=_moment(report.started_at),
        commit=report.commit,
        tier=report.tier,
        night=night,
        filtered=report.policy.filtered,
        verdict=report.verdict,
        dropped=bool(report.baseline and report.baseline.dropped),
        min_trials=max(report.policy.min_trials, 1),
        framework=report.framework,
        models=report.models,
        crews=[dict(crew) for crew in crews],
        cases=cases,
    )


def suite_record_of(report: Report, run: int = 0) -> SuiteRecord | None:
    cases = {case.name: case.outline for case in report.cases if case.outline}
    return SuiteRecord(run=run, cases=cases) if cases else None


def latest_attempts(records: Iterable[RunRecord]) -> list[RunRecord]:
    """Oldest first. A job that was re-run counts once, in the place of its first attempt."""
    jobs: dict[str, list[RunRecord]] = defaultdict(list)
    for record in sorted(records, key=lambda record: (record.at, record.run)):
        jobs[record.id].append(record)
    return [
        max(attempts, key=lambda each: (each.verdict != "error", each.attempt)).model_copy(
            update={"at": attempts[0].at}
        )
        for attempts in jobs.values()
    ]


def _case(case: CaseReport, definition: str, checks: list[str], crew: int) -> CaseRecord:
    trials = sorted((each for each in case.records if each.counts), key=lambda each: each.number)
    costs = [trial.usage.cost_usd for trial in trials]
    return CaseRecord(
        definition=definition,
        verdict=case.verdict,
        checks=checks,
        trials=[_failed(trial, checks) for trial in trials],
        errors=case.errors,
        scores=_scores(trials),
        cost_usd=round(fmean(c or 0 for c in costs), 8) if costs and None not in costs else None,
        seconds=round(fmean(trial.seconds for trial in trials), 2) if trials else 0,
        crew=crew,
    )


def _failed(trial: TrialRecord, checks: list[str]) -> int:
    failed = {check.fingerprint for check in trial.checks if check.outcome == "fail"}
    bits = sum(1 << i for i, check in enumerate(checks) if check in failed)
    return bits or int(trial.outcome == "fail")


def _scores(trials: Iterable[TrialRecord]) -> dict[str, float]:
    scores: dict[str, list[float]] = defaultdict(list)
    for trial in trials:
        for check in trial.checks:
            for opinion in check.judged.opinions if check.judged else ():
                scores[check.fingerprint] += opinion.scores
    return {check: round(fmean(each), 3) for check, each in scores.items() if each}


def _moment(text: str) -> datetime:
    """A run that was refused has no start."""
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)
