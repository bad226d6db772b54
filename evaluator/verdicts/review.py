"""Adds to a report everything that follows from the history of earlier runs."""

from dataclasses import replace

from evaluator.history.archive import History
from evaluator.history.drift import drift, trend, trend_runs
from evaluator.history.triage import triaged
from evaluator.history.trigger import Trigger
from evaluator.history.upgrade import with_current_fingerprints
from evaluator.report.model import Report
from evaluator.verdicts.comparison import compared


def reviewed(report: Report, past: History, trigger: Trigger) -> Report:
    """Return the report with its baseline comparison, drift, trend and triage labels."""
    now = trigger.record(report)
    outlines = {case.name: case.outline for case in report.cases if case.outline}
    past = with_current_fingerprints(past, outlines)
    # An earlier attempt at this very job is not its baseline.
    past = replace(past, runs=[run for run in past.runs if not now.run or run.id != now.id])
    if past.runs and now.cases:
        excuse = not (trigger.default_branch or now.night)
        report = compared(report, now, past, excuse=excuse)
    runs = trend_runs([*past.runs, now] if trigger.default_branch else past.runs)
    added = {"drift": drift(runs), "trend": trend(runs), "notes": [*past.notes, *report.notes]}
    return triaged(report.model_copy(update=added))
