"""A run beside the default branch, so that a pull request is blamed only for what it broke."""

import itertools
from collections.abc import Iterable, Sequence
from statistics import fmean

from evaluator.history.archive import History
from evaluator.history.baseline import BaselineRuns, changes, comparable_runs
from evaluator.history.drift import decline
from evaluator.history.records import RunRecord
from evaluator.history.weakening import weakenings
from evaluator.report.model import (
    BaselineStatus,
    CaseBaseline,
    CaseReport,
    Report,
    RunBaseline,
    ValueChange,
)
from evaluator.verdicts.run import settled

WORSE_ALARMS = 0.01
"""Shared among the cases. One that is failing already uses it in place of the gate's share."""
DROP_ALARMS = 0.01


def compared(report: Report, now: RunRecord, past: History, *, excuse: bool) -> Report:
    """With `excuse`, what fails no worse on the baseline is known, and does not block."""
    runs = _reference(past.runs, excuse)
    found = {name: comparable_runs(name, record, runs) for name, record in now.cases.items()}
    baselines = {
        name: BaselineRuns.among(name, now.cases[name], each)
        for name, each in found.items()
        if each
    }
    cases = []
    for case in report.cases:
        if baseline := baselines.get(case.name):
            level = WORSE_ALARMS / len(now.cases)
            then = baseline.runs[-1] if excuse else _last_good(case.name, found[case.name])
            was_failing = baseline.is_failing(_lower_minimum(case, past))
            case = _beside(case, baseline, changes(case, now, then), was_failing, excuse, level)
        elif case.name in now.cases:
            case = case.model_copy(update={"baseline": _without(case, past)})
        cases.append(case)
    # A case that fails by itself is no part of a broad drop, and may be within an allowance.
    rest = {c.name: c for c in cases if c.name in baselines and c.verdict != "fail"}
    paired = decline(
        {name: (baselines[name].first_trials, now.first_trials(name)) for name in rest}
    )
    fell = paired.cases if paired and paired.p_value <= DROP_ALARMS else []
    dropped = len(fell) > 1
    differing = (changes(rest[name], now, baselines[name].runs[-1]) for name in fell)
    # A trial that was replayed in part is cheaper and quicker for that alone.
    live = [c.name for c in cases if not any(each.usage.replayed_calls for each in c.records)]
    measured = [baselines[name] for name in live if name in baselines]
    comparison = RunBaseline(
        runs=len({run.id for baseline in baselines.values() for run in baseline.runs}),
        commit=past.runs[-1].commit,
        paired=paired,
        dropped=dropped,
        changes=_together(differing) if dropped else None,
        cost_usd=_shift(measured, "cost_usd"),
        seconds=_shift(measured, "seconds"),
        weakened=list(weakenings(past.suite, report)) if past.suite else [],
    )
    return settled(report.model_copy(update={"cases": cases, "baseline": comparison}))


def _reference(runs: Sequence[RunRecord], excuse: bool) -> Sequence[RunRecord]:
    """While a broad drop lasts, pull requests are set against it, and nights against its eve.

    A mixture would blame the pull request for the drop, and let the nights get used to it.
    """
    nights = (run for run in reversed(runs) if run.is_whole_night and run.verdict != "error")
    if dropped := list(itertools.takewhile(lambda run: run.dropped, nights)):
        began = next(index for index, run in enumerate(runs) if run is dropped[-1])
        if excuse:
            return runs[began:]
        runs = runs[:began]
    return [run for run in runs if not (run.dropped and run.night)]


def _lower_minimum(case: CaseReport, past: History) -> float:
    """A pull request that raises a minimum out of reach has caused the failure."""
    before = past.suite.cases.get(case.name) if past.suite else None
    return min(case.min_pass_rate, before.min_pass_rate) if before else case.min_pass_rate


def _last_good(name: str, runs: Sequence[RunRecord]) -> RunRecord:
    return next((run for run in reversed(runs) if run.cases[name].verdict == "pass"), runs[-1])


def _beside(
    case: CaseReport,
    baseline: BaselineRuns,
    differing: list[str] | None,
    was_failing: bool,
    excuse: bool,
    level: float,
) -> CaseReport:
    passed, trials = baseline.tally()
    verdict, reason = case.verdict, case.reason
    status: BaselineStatus = "steady"
    if case.blocking or case.verdict == "fail":
        # With no live trial it failed in a replay, which the default branch had passed.
        if not (was_failing and case.trials):
            status = "new failure"
        elif worse := baseline.why_worse(case, level):
            status, reason = "worse", f"{reason} {worse}"
        elif excuse and not case.critical:
            status, verdict = "known failure", "known"
            reason += f" The baseline fails too, with {passed} of {trials}."
        else:
            status = "still failing"
    elif was_failing and case.verdict == "pass" and case.trials and baseline.is_fixed():
        status = "fixed"
    regressed = status in ("new failure", "worse") or (status == "still failing" and not excuse)
    beside = CaseBaseline(
        status=status, passed=passed, trials=trials, changes=differing if regressed else None
    )
    return case.model_copy(update={"verdict": verdict, "reason": reason, "baseline": beside})


def _without(case: CaseReport, past: History) -> CaseBaseline:
    before = past.suite.cases.get(case.name) if past.suite else None
    if past.suite and not before:
        return CaseBaseline(status="new case")
    changed = before and case.outline and before.definition not in case.outline.definitions
    return CaseBaseline(status="changed case" if changed else "no results")


def _together(lists: Iterable[list[str] | None]) -> list[str] | None:
    known = [each for each in lists if each is not None]
    return list(dict.fromkeys(itertools.chain(*known))) if known else None


def _shift(baselines: Iterable[BaselineRuns], measure: str) -> ValueChange | None:
    before, after = [], []
    for baseline in baselines:
        values = [getattr(record, measure) for record in (*baseline.records, baseline.now)]
        if baseline.now.trials and None not in values:
            before.append(fmean(values[:-1]))
            after.append(values[-1])
    return ValueChange(before=fmean(before), after=fmean(after)) if before else None
