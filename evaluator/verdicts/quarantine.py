"""Decides what a quarantine excuses, and when a case no longer needs one."""

import itertools
from collections.abc import Sequence

from evaluator.history.baseline import comparable_runs
from evaluator.history.records import RunRecord
from evaluator.report.model import CaseReport, Report
from evaluator.stats import mean_rate, pooled

STEADY_NIGHTS = 7
"""A quarantined case is proposed for release after passing on this many nights in a row."""


def is_excused(case: CaseReport, report: Report) -> bool:
    """Whether a quarantine keeps this case's verdict from blocking the run.

    Critical checks always count. So an error is excused only if it hides none of them, and only if
    some other case was evaluated, because a run that checked nothing is never green.
    """
    if not case.quarantined or case.critical:
        return False
    if case.verdict != "error":
        return True
    checks = case.outline.checks if case.outline else ()
    hides_a_critical_check = any(each.critical and report.tier in each.tiers for each in checks)
    evaluated = (each.verdict not in ("error", "skipped") for each in report.cases)
    return not hides_a_critical_check and any(evaluated)


def with_release_proposals(report: Report, now: RunRecord, runs: Sequence[RunRecord]) -> Report:
    """Mark each quarantined case that passes now and has been steady on the latest nights."""
    cases = [
        case.model_copy(update={"ready_for_release": True})
        if case.quarantined and case.verdict == "pass" and _is_steady(case, now, runs)
        else case
        for case in report.cases
    ]
    return report.model_copy(update={"cases": cases})


def _is_steady(case: CaseReport, now: RunRecord, runs: Sequence[RunRecord]) -> bool:
    """Bad nights count here, unlike in a baseline, since they may be why it was quarantined."""
    record = now.cases[case.name]
    nights = (run for run in reversed(comparable_runs(case.name, record, runs)) if run.night)
    latest = [run.cases[case.name] for run in itertools.islice(nights, STEADY_NIGHTS)]
    if len(latest) < STEADY_NIGHTS or any(night.verdict != "pass" for night in latest):
        return False
    return mean_rate([pooled(night.tally() for night in latest)]) >= case.min_pass_rate
