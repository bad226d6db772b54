"""Adds to a report everything that follows from the history of earlier runs."""

from evaluator.history.archive import History
from evaluator.history.drift import drift, trend, trend_runs
from evaluator.history.triage import triaged
from evaluator.history.trigger import Trigger
from evaluator.history.upgrade import with_current_fingerprints
from evaluator.report.model import Report
from evaluator.verdicts.comparison import compared
from evaluator.verdicts.quarantine import with_release_proposals
from evaluator.verdicts.reference import without_run


def reviewed(report: Report, past: History, trigger: Trigger) -> Report:
    """Return the report with its baseline comparison, drift, trend and triage labels."""
    now = trigger.record(report)
    outlines = {case.name: case.outline for case in report.cases if case.outline}
    past = with_current_fingerprints(past, outlines)
    past = without_run(past, trigger.run, report.tier)
    if past.runs and now.cases:
        report = compared(report, now, past, is_change=trigger.tests_a_change(report.policy))
        report = with_release_proposals(report, now, past.runs)
    runs = trend_runs([*past.runs, now] if trigger.default_branch else past.runs)
    added = {"drift": drift(runs), "trend": trend(runs), "notes": [*past.notes, *report.notes]}
    return triaged(report.model_copy(update=added))
