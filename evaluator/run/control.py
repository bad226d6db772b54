"""Runs trials on the base commit, in a second sandbox, for comparison with those of a change."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from evaluator.errors import CannotEvaluate, CrewgateError
from evaluator.plan.control import plan_control
from evaluator.report.model import TrialRecord
from evaluator.run.case_progress import CaseProgress
from evaluator.run.scheduler import BaseCases
from evaluator.run.session import Session
from evaluator.run.setup import missing_variables_message
from evaluator.text import clip
from evaluator.trial.context import RunContext
from evaluator.trial.grading import crash_of
from evaluator.trial.result import run_trial


class ControlRun:
    """The base commit's side of a run. Its trials are paid for, counted and then discarded."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._context: RunContext | None = None
        self._cases: list[CaseProgress] = []
        self.notes: list[str] = []

    def __contains__(self, case: CaseProgress) -> bool:
        return case in self._cases

    @contextlib.asynccontextmanager
    async def open(self, cases: Sequence[CaseProgress]) -> AsyncIterator[BaseCases | None]:
        """Start the base commit's sandbox. If that cannot be done, note why and yield None."""
        async with contextlib.AsyncExitStack() as stack:
            try:
                base = await self._start(cases, stack)
            except CrewgateError as error:
                why, base = clip(str(error).partition("\n")[0], 400), None
                self.notes.append(f"No control run was made on the base commit. {why}")
            yield base
        if any(case.counts.errors > case.counts.graded for case in self._cases):
            self.notes.append("The control run on the base commit could not be graded.")
        is_unfinished = any(case.control and not case.control.outcome for case in cases)
        if is_unfinished and (spent := self._session.budget.why_spent):
            self.notes.append(f"The control run on the base commit was cut short. {spent}")

    async def run_trial(self, case: CaseProgress, number: int) -> None:
        """Run one live trial of the base commit's version of a case."""
        assert self._context, "the scheduler has these cases only while the sandbox is open"
        async with self._session.slots.take(rank=number):
            if case.unrunnable or self._session.budget.why_spent:
                return
            result = await run_trial(self._context, case.planned, number)
        self._session.budget.add_trial(result)
        case.unrunnable |= result.trace.ending == "unrunnable"
        if grade := result.graded:
            # The base commit's own critical failure is one more failure here, and stops nothing.
            checks = [check.model_copy(update={"critical": False}) for check in grade.checks]
            crash, seconds = crash_of(result.trace, checks), result.trace.seconds
            case.add(
                TrialRecord(
                    number=number,
                    outcome=grade.outcome,
                    trace="",
                    seconds=seconds,
                    checks=checks,
                    crash=crash,
                )
            )

    async def _start(
        self, cases: Sequence[CaseProgress], stack: contextlib.AsyncExitStack
    ) -> BaseCases | None:
        session = self._session
        if not (base := session.plan.base):
            return None
        if why := session.budget.why_spent:
            raise CannotEvaluate(why)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="crewgate-base-"))
        control = await asyncio.to_thread(plan_control, session.plan, base, Path(folder).resolve())
        # Without them it would fail for a reason that has nothing to do with its code.
        if missing := missing_variables_message(control.plan):
            raise CannotEvaluate(f"It needs a variable that this change does not. {missing}")
        twins = {
            case: CaseProgress(control.twins[case.planned.index])
            for case in cases
            if case.planned.index in control.twins
        }
        if not twins:
            raise CannotEvaluate("The failing cases are new, or have changed since that commit.")
        session.say(f"Running the same cases on the base commit, {control.commit[:7]}.")
        self._context = await stack.enter_async_context(session.start_other_project(control.plan))
        self._cases = list(twins.values())
        return BaseCases(control.commit, twins)
