"""The records that the history stores: counts, scores, costs, durations and fingerprints.

They never contain a model's text.
"""

from collections import Counter, defaultdict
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
"""The pseudo-check that fails in a trial which failed although none of its checks did."""


def crash_key(kind: str | None) -> str:
    """Name a way of failing for one kind of crash. The kind is hashed, as it is the user's text."""
    return f"{CRASH}:{digest(kind)}"


class CaseRecord(FrozenModel):
    """The stored results of one case in one run."""

    definition: str
    """A fingerprint of the case. Runs are comparable only while it stays the same."""
    verdict: Verdict
    checks: list[str]
    """The fingerprints of the checks that ran."""
    trials: list[int]
    """One bit mask for each graded live trial, in launch order. Bit i means `checks[i]` failed."""
    errors: int = 0
    crashes: dict[str, int] = {}
    """The number of trials that crashed, by `crash_key`. Older records do not have it."""
    scores: dict[str, float] = {}
    """The judge's mean score, by the fingerprint of the check."""
    cost_usd: float | None = None
    seconds: float = 0.0
    """The mean duration of a trial. `cost_usd` is also a mean for one trial."""
    crew: int = 0
    """The index of this case's fingerprints in the run's `crews`."""

    def tally(self, checks: Collection[str] | None = None, first: int | None = None) -> PassCount:
        """Count passes and trials, optionally for only some checks or only the first trials."""
        trials = self.trials[:first]
        if checks is None or checks == self.checks:
            return trials.count(0), len(trials)
        mask = sum(1 << i for i, each in enumerate(self.checks) if each in checks)
        return sum(not failed & mask for failed in trials), len(trials)

    def failure_counts(self, checks: Collection[str]) -> Counter[str]:
        """Count the trials that crashed in each way, and the others that failed each check."""
        bits = {check: 1 << i for i, check in enumerate(self.checks)}
        finished = [failed for failed in self.trials if failed and not failed & bits.get(CRASH, 0)]
        counts = {
            check: sum(bool(failed & bit) for failed in finished)
            for check, bit in bits.items()
            if check in checks
        }
        return +Counter(counts | self.crashes)


class RunRecord(FrozenModel):
    """The stored results of one run of the default branch. It is one line of a week's file."""

    format: int = HISTORY_FORMAT
    id: str
    """Identifies the job. Every attempt at the same job has the same id."""
    run: int = 0
    attempt: int = 1
    at: AwareDatetime
    commit: str | None = None
    tier: str
    night: bool = False
    filtered: bool = False
    verdict: RunVerdict
    dropped: bool = False
    """Whether the run found a broad drop in the pass rate across its cases."""
    min_trials: int = Field(ge=1)
    framework: str | None = None
    models: list[str] = []
    crews: list[dict[str, str]] = []
    """Each distinct set of crew fingerprints. The keys are hashed, as they may hold model text."""
    cases: dict[str, CaseRecord] = {}

    @property
    def is_whole_night(self) -> bool:
        """Whether this was a nightly run that no filter had narrowed to some of the cases."""
        return self.night and not self.filtered

    def first_trials(self, name: str, checks: Collection[str] | None = None) -> PassCount:
        """Count the passes among the trials that every case gets, whatever its results.

        Later trials are run because of failures, so including them would bias the rate.
        """
        passed, trials = self.cases[name].tally(checks, self.min_trials)
        return (passed, trials) if trials == self.min_trials else (0, 0)

    def fingerprints(self, name: str) -> dict[str, str]:
        """Return the fingerprints of the prompts, tools and models that a case used."""
        index = self.cases[name].crew
        return self.crews[index] if 0 <= index < len(self.crews) else {}


class SuiteRecord(FrozenModel):
    """An outline of the suite as the default branch last ran it."""

    format: int = HISTORY_FORMAT
    run: int = 0
    cases: dict[str, CaseOutline]


def run_record_of(
    report: Report, *, run: int = 0, attempt: int = 1, night: bool = False
) -> RunRecord:
    """Build the record to store for a report.

    `run` is the id of the CI run. Without one, the record's id comes from its start and results.
    """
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
    """Build the outline of a report's suite, or return None if the report describes no case."""
    cases = {case.name: case.outline for case in report.cases if case.outline}
    return SuiteRecord(run=run, cases=cases) if cases else None


def latest_attempts(records: Iterable[RunRecord]) -> list[RunRecord]:
    """Keep one record for each job, oldest first.

    A re-run job is represented by its latest attempt that could be evaluated, at the time of its
    first attempt.
    """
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
        crashes=Counter(crash_key(trial.crash) for trial in trials if trial.crash),
        scores=_scores(trials),
        cost_usd=round(fmean(c or 0 for c in costs), 8) if costs and None not in costs else None,
        seconds=round(fmean(trial.seconds for trial in trials), 2) if trials else 0,
        crew=crew,
    )


def _failed(trial: TrialRecord, checks: list[str]) -> int:
    """Return the bit mask of the checks that failed in a trial."""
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
    """Parse a run's start time. A run that was refused has none, and gets the current time."""
    try:
        return datetime.fromisoformat(text).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)
