"""Finds a passing trial of each case, then replays it with each fault planted in it."""

import asyncio
import dataclasses
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, TypeVar

from evaluator.checks.judged import JudgedCheck
from evaluator.errors import CannotEvaluate, MissingSecret
from evaluator.mutate.faults import Mutant, mutants
from evaluator.mutate.findings import FaultResult, MutationReport, fault_outcome
from evaluator.mutate.playback import PassingTrial, ReplyPlayback, replies_of
from evaluator.mutate.remedies import first_verified
from evaluator.plan import Plan, PlannedCase
from evaluator.report.store import ReportStore, exclusive_use
from evaluator.run.passing_trial import find_passing_trial, is_excused, why_not_passed
from evaluator.run.progress import ProgressListener
from evaluator.run.session import Session, open_session
from evaluator.run.setup import missing_variables_message, sandbox_for
from evaluator.sandbox.base import Sandbox
from evaluator.text import count, quote
from evaluator.trial.context import RunContext
from evaluator.trial.result import TrialResult

T = TypeVar("T")


def mutate(
    plan: Plan, progress: ProgressListener, sandbox: Sandbox | None = None, *, judge: bool = False
) -> MutationReport:
    """Report which planted faults the suite catches. Raise CannotEvaluate if it does not pass."""
    plan, notes = _narrowed(plan, judge)
    with (
        exclusive_use(plan.options.out),
        open_session(plan, progress, lambda plan: sandbox or sandbox_for(plan)) as session,
    ):
        return session.supervise(_MutationRun(session, notes).run())


def _narrowed(plan: Plan, judge: bool) -> tuple[Plan, list[str]]:
    """Keep the cases that can be played back, and only the free checks unless `judge` is set."""
    cases, notes, unasked = [], [], set()
    for planned in plan.selected:
        paid = [
            e for e in planned.expect if isinstance(e.check, JudgedCheck) and e.check.asks_model
        ]
        expect = tuple(e for e in planned.expect if judge or e not in paid)
        if planned.case.settings.user:
            notes.append(_left_out(planned, "A simulated user never says the same thing twice."))
        elif not expect:
            notes.append(_left_out(planned, "All of its checks need --judge."))
        else:
            cases.append(dataclasses.replace(planned, expect=expect))
            unasked |= {e.line for e in paid if not judge}
    if not cases:
        reasons = notes or dict.fromkeys(planned.skipped or "" for planned in plan.cases)
        raise CannotEvaluate(f"There is no case to plant a fault in. {' '.join(reasons)}")
    if unasked:
        notes.append(
            f"{count(len(unasked), 'judged check')} did not run, and may catch what survived. "
            "Add --judge to pay for that."
        )
    if script := plan.options.model_script:
        notes.append(f"The gateway's model was scripted, by {script.name}.")
    tier = plan.tier.model_copy(update={"replay": True})
    return dataclasses.replace(plan, cases=tuple(cases), tier=tier), notes


def _left_out(planned: PlannedCase, why: str) -> str:
    return f"{quote(planned.case.name)} was left out. {why}"


class _MutationRun:
    """Finds a passing trial of each case, and replays it once for each fault that applies."""

    def __init__(self, session: Session, notes: list[str]) -> None:
        self._session, self._notes = session, notes
        self._store = ReportStore(session.plan.options.out / "mutate", session.redactor)

    async def run(self) -> MutationReport:
        session = self._session
        if (missing := missing_variables_message(session.plan)) and not session.recordings.plays:
            raise MissingSecret(missing)
        self._store.begin()
        async with session.start_trials() as context:
            faults = await self._plant_all(context)
        notes = [*self._notes, *session.recordings.notes]
        return MutationReport(faults=faults, notes=notes, usage=session.budget.usage)

    async def _plant_all(self, context: RunContext) -> list[FaultResult]:
        cases = self._session.plan.selected
        self._session.say(f"Looking for a passing trial of {count(len(cases), 'case')}.")
        trials = await _together(self._passing(context, planned) for planned in cases)
        self._session.say("Planting faults.")
        found = await _together(
            self._plant_in(context, planned, result)
            for planned, result in zip(cases, trials, strict=True)
            if result
        )
        return [finding for findings in found for finding in findings]

    async def _passing(self, context: RunContext, planned: PlannedCase) -> TrialResult | None:
        """Return a passing trial, or None for a failing row that its dataset's minimum allows."""
        result = await find_passing_trial(self._session, context, planned)
        if not (graded := result.graded):
            raise CannotEvaluate(self._session.budget.why_refused or "The run reached its budget.")
        if graded.outcome == "pass":
            return result
        if is_excused(planned, result):
            self._notes.append(_left_out(planned, "It does not pass."))
            return None
        verb = "fails" if graded.outcome == "fail" else "cannot be graded"
        message = (
            "The suite does not pass, so no fault was planted. "
            f"{quote(planned.case.name)} {verb}: {why_not_passed(result)}\n"
            "Mend that with the help of `crewgate run`, or choose other cases with --case."
        )
        raise CannotEvaluate(self._session.redactor.text(message))

    async def _plant_in(
        self, context: RunContext, planned: PlannedCase, passed: TrialResult
    ) -> list[FaultResult]:
        if passed.bypassed:
            self._notes.append(_left_out(planned, "Its model calls bypass the gateway."))
            return []
        healthy = PassingTrial(passed.trace, replies_of(passed.trace, passed.crew.exchanges))
        self._store.write_trace(planned.index, passed.trace)
        # If playback alone fails the case, every fault would seem to be caught.
        playback = ReplyPlayback(healthy.takes)
        control = await self._session.run_trial(_playing(context, playback), planned, 1)
        if playback.unanswered or not (control.graded and control.graded.outcome == "pass"):
            cause = why_not_passed(control, "It made other model calls, or reached the budget.")
            why = f"It does not pass when played back with no fault: {cause}"
            return [FaultResult(case=planned.case.name, fault="any", fate="not graded", why=why)]
        return await _together(
            self._plant(context, planned, healthy, number, *named)
            for number, named in enumerate(mutants(healthy), start=2)
        )

    async def _plant(
        self,
        context: RunContext,
        planned: PlannedCase,
        healthy: PassingTrial,
        number: int,
        fault: str,
        mutant: Mutant | str,
    ) -> FaultResult:
        name = planned.case.name
        if isinstance(mutant, str):
            return FaultResult(case=name, fault=fault, fate="does not apply", why=mutant)
        playback = ReplyPlayback(mutant.takes)
        result = await self._session.run_trial(
            _playing(context, playback), _stubbing(planned, mutant), number
        )
        fate, why = fault_outcome(mutant, result, playback.unanswered)
        remedies = mutant.remedies if fate == "survived" else ()
        return FaultResult(
            case=name,
            fault=fault,
            fate=fate,
            what=mutant.what,
            why=why,
            check=await first_verified(remedies, healthy.trace, result.trace),
            trace=self._store.folder / self._store.write_trace(planned.index, result.trace),
        )


def _playing(context: RunContext, playback: ReplyPlayback) -> RunContext:
    return dataclasses.replace(context, plan=dataclasses.replace(context.plan, divert=playback))


def _stubbing(planned: PlannedCase, mutant: Mutant) -> PlannedCase:
    settings = planned.case.settings
    settings = settings.model_copy(update={"tools": settings.tools | mutant.stubs})
    return dataclasses.replace(planned, case=dataclasses.replace(planned.case, settings=settings))


async def _together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run all the work. The first error cancels the rest, and is raised once they have ended."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks: Sequence[asyncio.Task[T]] = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
