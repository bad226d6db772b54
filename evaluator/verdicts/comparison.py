"""Sets a finished run beside the default branch: what is new, what is fixed and what changed."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

from evaluator.history.archive import History
from evaluator.history.baseline import BaselineRuns, changes
from evaluator.history.drift import decline
from evaluator.history.records import CRASH, RunRecord
from evaluator.history.weakening import weakenings
from evaluator.report.model import (
    BaselineStatus,
    CaseBaseline,
    CaseReport,
    PassRateDrop,
    Report,
    RunBaseline,
    ValueChange,
)
from evaluator.stats import chance_of_decline, pooled
from evaluator.verdicts import pool
from evaluator.verdicts.failures import new_failure
from evaluator.verdicts.reference import CaseHistory, case_history
from evaluator.verdicts.run import settled

_FALSE_ALARMS = 0.01
"""The chance of calling a steady suite dropped, or any of its failing cases worse."""


def compared(report: Report, now: RunRecord, past: History, *, is_change: bool) -> Report:
    """Return the report with each case's standing, and with any drop across the whole suite.

    `is_change` says that the run tests a change, and is neither a night nor of the default branch.
    """
    histories = {
        case.name: history
        for case in report.cases
        if (record := now.cases.get(case.name))
        and (
            history := case_history(
                case.name, record, case.min_pass_rate, past, is_change=is_change
            )
        )
    }
    cases = []
    for case in report.cases:
        if history := histories.get(case.name):
            case = case.model_copy(update={"baseline": _standing(case, history, now, is_change)})
        elif case.name in now.cases:
            case = case.model_copy(update={"baseline": _without_results(case, past)})
        cases.append(case)
    usual = {name: history.usual(is_change=is_change) for name, history in histories.items()}
    # A case that fails by itself is no part of a broad drop, and may be within an allowance.
    rest = {
        c.name: c for c in cases if c.name in usual and c.verdict != "fail" and not c.quarantined
    }
    paired, is_drop = _drop(rest, usual, now)
    is_excused = is_drop and report.policy.allow_known and _control_excuses(rest.values())
    fell = paired.cases if paired and is_drop and not is_excused else []
    # A trial that was replayed in part is cheaper and quicker for that alone.
    live = [c.name for c in cases if not any(each.usage.replayed_calls for each in c.records)]
    measured = [usual[name] for name in live if name in usual]
    comparison = RunBaseline(
        runs=len({run.id for baseline in usual.values() for run in baseline.runs}),
        commit=past.runs[-1].commit,
        paired=paired,
        dropped=bool(fell),
        base_dropped_too=is_excused,
        changes=_together(changes(rest[name], now, usual[name].runs[-1]) for name in fell),
        cost_usd=_mean_change(measured, "cost_usd"),
        seconds=_mean_change(measured, "seconds"),
        weakened=list(weakenings(past.suite, report)) if past.suite else [],
    )
    return settled(report.model_copy(update={"cases": cases, "baseline": comparison}))


def _drop(
    cases: Mapping[str, CaseReport], usual: Mapping[str, BaselineRuns], now: RunRecord
) -> tuple[PassRateDrop | None, bool]:
    """Test the cases together, and say whether that proves a drop across several of them."""
    if not (sequential := [case for case in cases.values() if case.is_pooled]):
        paired = decline(
            {name: (usual[name].first_trials, now.first_trials(name)) for name in cases}
        )
        return paired, bool(paired and paired.p_value <= _FALSE_ALARMS and len(paired.cases) > 1)
    pairs = {
        case.name: (usual[case.name].tally(), (case.passed, case.trials)) for case in sequential
    }
    paired = decline(pairs)
    chance = pool.chance_of_pooled_fall(pairs.values())
    return paired and paired.model_copy(update={"p_value": chance}), pool.is_pooled_fall(
        pairs.values()
    )


def _control_excuses(cases: Iterable[CaseReport]) -> bool:
    """The trials that began from a recording may count against a change, but never for it."""
    every, wholly_live = [], []
    for case in cases:
        if case.is_pooled:
            base = (case.control.passed, case.control.trials) if case.control else (0, 0)
            reused = [each.outcome for each in case.records if each.began_from_a_recording]
            every.append((base, (case.passed, case.trials)))
            live = (case.passed - reused.count("pass"), case.trials - len(reused))
            wholly_live.append((base, live))
    return bool(every) and all(map(pool.control_excuses_fall, (every, wholly_live)))


def _standing(
    case: CaseReport, history: CaseHistory, now: RunRecord, is_change: bool
) -> CaseBaseline:
    usual = history.usual(is_change=is_change)
    then = usual.runs[-1] if is_change else _last_passing(case.name, history.runs)
    differing = changes(case, now, then)
    status: BaselineStatus = "steady"
    if case.verdict == "known":
        status = "known failure"
    elif case.fails_the_run or case.verdict == "fail":
        status = _status_of_failure(case, history, len(now.cases), is_change)
    elif case.verdict == "pass" and case.trials and _has_recovered(history):
        # A service that came back would look just the same, so a change needs more for credit.
        is_its_doing = not is_change or (differing and not _was_crashing(history))
        status = "fixed" if is_its_doing else "recovered"
    regressed = status in ("new failure", "worse") or (status == "still failing" and not is_change)
    passed, trials = (usual if status in ("steady", "new failure") else history.current).tally()
    return CaseBaseline(
        status=status, passed=passed, trials=trials, changes=differing if regressed else None
    )


def _status_of_failure(
    case: CaseReport, history: CaseHistory, cases: int, is_change: bool
) -> BaselineStatus:
    baseline = history.current
    # With no live trial it failed in a replay, of a trial that the default branch had passed.
    if not (case.trials and baseline.is_failing(history.minimum)):
        return "new failure"
    if case.control and case.control.outcome in ("better", "different"):
        return "worse"
    if is_change and history.known_failures is None:
        return "new failure"
    before, after, checks = baseline.tally(), baseline.now.tally(), baseline.now.checks
    ways = dict(history.known_failures or ()) or baseline.records[-1].failure_counts(checks)
    is_different = new_failure(
        baseline.now.failure_counts(checks), after[1], ways, before[1], cases
    )
    is_lower = chance_of_decline([(before, after)]) <= _FALSE_ALARMS / cases
    was_tested = bool(case.gate and case.gate.known_failures is not None and not case.critical)
    return "worse" if is_different or is_lower or was_tested else "still failing"


def _has_recovered(history: CaseHistory) -> bool:
    return history.current.is_failing(history.minimum) and history.current.is_fixed()


def _was_crashing(history: CaseHistory) -> bool:
    passed, trials = pooled(record.tally([CRASH]) for record in history.current.records)
    return 2 * passed < trials


def _last_passing(name: str, runs: Sequence[RunRecord]) -> RunRecord:
    return next((run for run in reversed(runs) if run.cases[name].verdict == "pass"), runs[-1])


def _without_results(case: CaseReport, past: History) -> CaseBaseline:
    before = past.suite.cases.get(case.name) if past.suite else None
    if past.suite and not before:
        return CaseBaseline(status="new case")
    changed = before and case.outline and before.definition not in case.outline.definitions
    return CaseBaseline(status="changed case" if changed else "no results")


def _together(lists: Iterable[list[str] | None]) -> list[str] | None:
    known = [each for each in lists if each is not None]
    return list(dict.fromkeys(itertools.chain(*known))) if known else None


def _mean_change(baselines: Iterable[BaselineRuns], measure: str) -> ValueChange | None:
    before, after = [], []
    for baseline in baselines:
        values = [getattr(record, measure) for record in (*baseline.records, baseline.now)]
        if baseline.now.trials and None not in values:
            before.append(fmean(values[:-1]))
            after.append(values[-1])
    return ValueChange(before=fmean(before), after=fmean(after)) if before else None
