"""From a report and the past to the report that is stored and shown."""

from dataclasses import dataclass, replace

from evaluator.history.archive import History
from evaluator.history.drift import drift, trend, trend_runs
from evaluator.history.records import RunRecord, run_record_of
from evaluator.history.triage import triaged
from evaluator.report.model import Report
from evaluator.verdicts.comparison import compared


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """Why a run took place."""

    default_branch: bool = False
    proposal: bool = False
    """It tests a pull request, whatever its tier."""
    scheduled: bool = False
    run: int = 0
    attempt: int = 1

    def is_night(self, report: Report) -> bool:
        return not self.proposal and (self.scheduled or report.policy.nightly)

    def record(self, report: Report) -> RunRecord:
        return run_record_of(
            report, run=self.run, attempt=self.attempt, night=self.is_night(report)
        )


def reviewed(report: Report, past: History, trigger: Trigger) -> Report:
    now = trigger.record(report)
    # An earlier attempt at this very job is not its baseline.
    past = replace(past, runs=[run for run in past.runs if not now.run or run.id != now.id])
    if past.runs and now.cases:
        excuse = not (trigger.default_branch or now.night)
        report = compared(report, now, past, excuse=excuse)
    runs = trend_runs([*past.runs, now] if trigger.default_branch else past.runs)
    hindsight = {"drift": drift(runs), "trend": trend(runs), "notes": [*past.notes, *report.notes]}
    return triaged(report.model_copy(update=hindsight))
