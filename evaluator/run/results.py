"""Collects a run's trials as they finish, wherever they came from, and reports on them."""

import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from evaluator.calibration.measurements import measurements_in
from evaluator.plan import PlannedCase
from evaluator.report.coverage import CoverageMeter
from evaluator.report.model import Report, TrialRecord
from evaluator.run.case_progress import CaseProgress
from evaluator.run.session import Session
from evaluator.run.summary import summarise
from evaluator.trace import Trace
from evaluator.trial.grading import crash_of
from evaluator.trial.notices import report_notices


class ResultCollector:
    """Stores each trial's trace, adds the trial to its case, and makes the run's report.

    Making one clears the last run's results from the session's folder.
    """

    def __init__(self, session: Session, cases: Iterable[PlannedCase]) -> None:
        session.store.begin()
        self._session = session
        self._started_at, self._began = datetime.now(UTC), time.monotonic()
        self._coverage = CoverageMeter()
        self._models: dict[str, None] = {}
        self.cases = [CaseProgress(planned) for planned in cases]

    @property
    def selected(self) -> list[CaseProgress]:
        """The cases that this run does not skip."""
        return [case for case in self.cases if not case.planned.skipped]

    def add(self, case: CaseProgress, trace: Trace, record: TrialRecord) -> TrialRecord:
        """Add a graded trial to its case, and return its record with the trace's file filled in."""
        file = self._session.store.write_trace(case.planned.index, trace)
        crash, notices = crash_of(trace, record.checks), report_notices(trace)
        record = record.model_copy(update={"trace": file, "crash": crash, "notices": notices})
        case.add(record)
        case.add_trace(trace, record)
        self._coverage.add(trace, case.planned.expect)
        self._models |= {call.name: None for call in trace.model_calls if call.status == "ok"}
        return record

    def report(
        self, problem: str | None, notes: Sequence[str], sandbox: str | None, framework: str | None
    ) -> Report:
        """Report on the trials so far. `problem` says what ended the run early, if anything did."""
        plan, budget = self._session.plan, self._session.budget
        measurements, unread = measurements_in(plan.suite.folder)
        facts = Report(
            tier=plan.tier_name,
            verdict="error",
            problem=problem,
            notes=[*notes, *budget.notes, *unread],
            started_at=self._started_at.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self._began, 2),
            sandbox=sandbox,
            framework=framework,
            models=list(self._models),
            usage=budget.usage,
            judge_usage=budget.judge_usage,
            judge_measurements=measurements,
            spending=budget.breakdown,
            coverage=self._coverage.coverage,
        )
        return summarise(plan, self.cases, facts)
