"""Compare two reports on the cases and trials that can fairly be compared."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evaluator.compare.difference import SIGNIFICANCE_LEVEL, RateDifference, difference
from evaluator.errors import CannotEvaluate
from evaluator.report.model import CaseReport, Report, TrialRecord
from evaluator.stats import BeforeAndAfter, PassCount, mean_rate
from evaluator.text import clip, count, listing, quote

Trials = list[TrialRecord]


@dataclass(frozen=True)
class NamedReport:
    """A run's report, with the name that the comparison shows for it."""

    name: str
    report: Report

    @property
    def is_whole(self) -> bool:
        """Whether the run finished and every one of its cases could be graded."""
        return not (self.report.problem or any(c.verdict == "error" for c in self.report.cases))


@dataclass(frozen=True, kw_only=True)
class RunFigures:
    """One run's pass rate, cost and time, over the cases that both runs have."""

    name: str
    models: dict[str, list[str]]
    """The models that the provider's replies named, each with the agents that used it."""
    trials: int
    pass_rate: float
    usd_per_pass: float | None
    """The crew's cost per passing trial. None if a price is unknown, infinite if none passed."""
    seconds: list[float]
    commonest_failure: str | None


@dataclass(frozen=True, kw_only=True)
class CaseComparison:
    """How one case did in each of two runs."""

    name: str
    tallies: BeforeAndAfter
    difference: RateDifference
    stands_out: bool
    """Whether its difference is significant after correcting for the number of cases."""


@dataclass(frozen=True, kw_only=True)
class RunComparison:
    """The result of comparing two runs, overall and case by case."""

    first: RunFigures
    second: RunFigures
    difference: RateDifference
    confidence: float
    cases: list[CaseComparison]
    notes: list[str]


def compare_runs(first: NamedReport, second: NamedReport, among: int = 1) -> RunComparison:
    """Compare two runs. `among` is how many comparisons share the significance level."""
    shared, left_out = _paired(first.report, second.report)
    notes = [f"Left out, {why}: {listing(map(quote, n), most=5)}." for why, n in left_out.items()]
    if not shared:
        raise CannotEvaluate(
            f"{first.name} and {second.name} have no case to compare. {' '.join(notes)} "
            "Run the same suite and tier for both, with --trials N."
        )
    alpha = SIGNIFICANCE_LEVEL / among
    pairs = {name: (_tally(ours), _tally(theirs)) for name, (ours, theirs) in shared.items()}
    cases = [
        CaseComparison(
            name=name,
            tallies=pair,
            difference=difference([pair], alpha),
            stands_out=len(pairs) > 1 and difference([pair], alpha / len(pairs)).is_clear,
        )
        for name, pair in pairs.items()
    ]
    return RunComparison(
        first=_figures(first, [trials for trials, _ in shared.values()]),
        second=_figures(second, [trials for _, trials in shared.values()]),
        difference=difference(list(pairs.values()), alpha),
        confidence=1 - alpha,
        cases=cases,
        notes=[*notes, *_caveats(first), *_caveats(second)],
    )


def _paired(
    first: Report, second: Report
) -> tuple[dict[str, tuple[Trials, Trials]], dict[str, list[str]]]:
    """Return both runs' trials for each comparable case, and the other cases grouped by reason."""
    ours, theirs = (
        {case.name: case for case in report.cases if case.verdict != "skipped"}
        for report in (first, second)
    )
    shared, left_out = {}, defaultdict(list)
    for name in ours | theirs:
        if name not in ours or name not in theirs:
            left_out["as only one side ran them"].append(name)
        elif _definitions(ours[name], first).isdisjoint(_definitions(theirs[name], second)):
            left_out["as their inputs or checks differ"].append(name)
        elif all(
            both := (
                _unconditional_trials(ours[name], first),
                _unconditional_trials(theirs[name], second),
            )
        ):
            shared[name] = both
        else:
            left_out["as one side has no graded live trial"].append(name)
    return shared, left_out


def _definitions(case: CaseReport, report: Report) -> set[object]:
    """Return the checks that the case ran, with each fingerprint that its inputs have had."""
    if not (outline := case.outline):
        return {None}
    run = frozenset(
        check.fingerprint + check.code_fingerprint
        for check in outline.checks
        if report.tier in check.tiers
    )
    return {(each, run) for each in (outline.inputs_fingerprint, *outline.earlier_fingerprints)}


def _unconditional_trials(case: CaseReport, report: Report) -> Trials:
    """Return the trials that would have run whatever their results, and so give no bias."""
    return [record for record in case.records if record.counts][: report.policy.min_trials]


def _tally(trials: Trials) -> PassCount:
    return sum(trial.outcome == "pass" for trial in trials), len(trials)


def _figures(run: NamedReport, cases: Sequence[Trials]) -> RunFigures:
    models: dict[str, list[str]] = {}
    for spend in run.report.spending:
        if spend.role == "crew":
            models.setdefault(spend.model, []).extend([spend.agent] if spend.agent else [])
    trials = [trial for case in cases for trial in case]
    failures = Counter(
        check.message for trial in trials for check in trial.checks if check.outcome == "fail"
    )
    pass_rate = mean_rate(map(_tally, cases))
    return RunFigures(
        name=run.name,
        models=models or {name: [] for name in run.report.models},
        trials=len(trials),
        pass_rate=pass_rate,
        usd_per_pass=_usd_per_pass(cases, pass_rate),
        seconds=sorted(trial.seconds for trial in trials if not trial.usage.replayed_calls),
        commonest_failure=max(failures, key=failures.__getitem__, default=None),
    )


def _usd_per_pass(cases: Sequence[Trials], pass_rate: float) -> float | None:
    """Divide the mean cost of a trial by the pass rate, ignoring partly replayed trials."""
    costs = [[t.usage.cost_usd for t in case if not t.usage.replayed_calls] for case in cases]
    if any(not case or None in case for case in costs):
        return None
    usd = statistics.fmean(statistics.fmean(cost or 0 for cost in case) for case in costs)
    return usd / pass_rate if pass_rate else math.inf


def _caveats(run: NamedReport) -> Iterator[str]:
    report = run.report
    if later := sum(max(0, case.trials - report.policy.min_trials) for case in report.cases):
        yield (
            f"{run.name}: {count(later, 'trial')} left out, which the gate ran only because of "
            "how earlier ones went. With --trials N, every trial counts."
        )
    if errors := sum(case.errors for case in report.cases):
        yield f"{run.name}: {count(errors, 'trial')} could not be graded, and did not count."
    if report.problem:
        yield f"{run.name} did not finish: {clip(report.problem)}"
