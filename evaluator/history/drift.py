"""Finds slow changes in the default branch's results over the last four weeks."""

import itertools
from collections.abc import Mapping, Sequence
from datetime import timedelta
from statistics import fmean

from evaluator.history.baseline import SEVEN_NIGHTS, comparable_runs
from evaluator.history.records import RunRecord
from evaluator.report.model import DailyTotals, Drift, PassRateDrop, ValueChange
from evaluator.stats import BeforeAndAfter, chance_of_decline, mean_rate, pooled

DRIFT_ALARMS = 0.05 / 7 / 2
"""The significance level of one drift test.

A false alarm is allowed in 5% of weeks. That is divided among seven nights, and then equally
between the test of the whole suite and the tests of its cases.
"""

_SPAN = timedelta(days=27, hours=12)


def trend_runs(runs: Sequence[RunRecord]) -> list[RunRecord]:
    """Select the last four weeks of runs of one tier, since tiers differ in their checks.

    The tier is that of the latest nightly run, or of the latest run if none was nightly.
    """
    whole = (run for run in runs if not run.filtered)
    graded = [run for run in whole if any(run.first_trials(name)[1] for name in run.cases)]
    if not graded:
        return []
    latest = next((run for run in reversed(graded) if run.night), graded[-1])
    return [run for run in graded if run.tier == latest.tier and latest.at - run.at < _SPAN]


def drift(runs: Sequence[RunRecord]) -> Drift | None:
    """Test the last seven days against the weeks before. Return None if nothing has declined."""
    pairs: dict[str, BeforeAndAfter] = {}
    for name, record in runs[-1].cases.items() if runs else ():
        tallies = [
            (runs[-1].at - run.at < SEVEN_NIGHTS, run.first_trials(name, record.checks))
            for run in comparable_runs(name, record, runs)
        ]
        pairs[name] = (
            pooled(tally for recent, tally in tallies if not recent),
            pooled(tally for recent, tally in tallies if recent),
        )
    whole = decline(pairs)
    suite = whole if whole and whole.p_value <= DRIFT_ALARMS else None
    cases = {
        name: ValueChange(before=mean_rate(pairs[name][:1]), after=mean_rate(pairs[name][1:]))
        for name in (whole.cases if whole else ())
        if chance_of_decline([pairs[name]]) <= DRIFT_ALARMS / len(pairs)
    }
    return Drift(suite=suite, cases=cases) if suite or cases else None


def trend(runs: Sequence[RunRecord]) -> list[DailyTotals]:
    """Summarise the runs by day: the pass rate, and the cost and duration of a trial."""
    days = itertools.groupby(runs, key=lambda run: run.at.date().isoformat())
    return [_day(date, list(of_the_day)) for date, of_the_day in days]


def _day(date: str, runs: Sequence[RunRecord]) -> DailyTotals:
    names = {name for run in runs for name in run.cases}
    tallies = [
        pooled(run.first_trials(name) for run in runs if name in run.cases) for name in names
    ]
    records = [record for run in runs for record in run.cases.values() if record.trials]
    costs = [record.cost_usd for record in records]
    return DailyTotals(
        date=date,
        commit=runs[-1].commit,
        pass_rate=round(mean_rate(tally for tally in tallies if tally[1]), 4),
        cost_usd=None if None in costs else round(fmean(cost or 0 for cost in costs), 8),
        seconds=round(fmean(record.seconds for record in records), 2),
    )


def decline(pairs: Mapping[str, BeforeAndAfter]) -> PassRateDrop | None:
    """The paired test across these cases, with the rates that it compared."""
    pairs = {name: pair for name, pair in pairs.items() if pair[0][1] and pair[1][1]}
    if not pairs:
        return None
    falls = {name: mean_rate([old]) - mean_rate([new]) for name, (old, new) in pairs.items()}
    return PassRateDrop(
        before=mean_rate(before for before, _ in pairs.values()),
        after=mean_rate(after for _, after in pairs.values()),
        p_value=chance_of_decline(pairs.values()),
        cases=sorted((name for name in falls if falls[name] > 0), key=lambda name: -falls[name]),
    )
