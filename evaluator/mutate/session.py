"""Finding a passing trial of each case, then running each fault in it."""

import asyncio
import dataclasses
import signal
import threading
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, TypeVar

from evaluator.checks.judged import JudgedCheck
from evaluator.errors import CannotEvaluate
from evaluator.gateway import Gateway
from evaluator.mutate.faults import Mutant, mutants
from evaluator.mutate.findings import FaultResult, MutationReport, fault_outcome
from evaluator.mutate.playback import PassingTrial, ReplyPlayback, replies_of
from evaluator.mutate.remedies import first_verified
from evaluator.plan.model import Plan, PlannedCase
from evaluator.report.store import ReportStore
from evaluator.run.budget import BudgetTracker
from evaluator.run.case_progress import CaseProgress
from evaluator.run.loop import DEFAULT_CONCURRENCY, run_trial, staged
from evaluator.run.progress import ProgressListener
from evaluator.run.recordings import RecordingPlayback, RunRecordings
from evaluator.run.results import TrialResult
from evaluator.run.setup import gateway_for, sandbox_for, unset_variables, with_interceptor
from evaluator.sandbox.base import Sandbox
from evaluator.text import clip, count, listing, quote
from evaluator.trial.judging import JudgeService
from evaluator.trial.runner import RunContext

T = TypeVar("T")

_TRIES = 3
"""At a passing trial. A case that passes 80% of the time fails them all once in 125 runs."""


def mutate(
    plan: Plan, progress: ProgressListener, sandbox: Sandbox | None = None, *, judge: bool = False
) -> MutationReport:
    """Raises CannotEvaluate if the suite does not pass."""
    plan, notes = _narrowed(plan, judge)
    sandbox = sandbox or sandbox_for(plan)
    with gateway_for(plan) as gateway:
        session = _MutationRun(plan, gateway, progress, notes)
        return asyncio.run(session.run(sandbox))


def _narrowed(plan: Plan, judge: bool) -> tuple[Plan, list[str]]:
    """To the cases that can be played back, and the checks that are free unless `judge`."""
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
    def __init__(
        self, plan: Plan, gateway: Gateway, progress: ProgressListener, notes: list[str]
    ) -> None:
        self._plan, self._gateway, self._progress, self._notes = plan, gateway, progress, notes
        self._folder = plan.options.out / "mutate"
        self._store = ReportStore(self._folder, gateway.redactor)
        self._replays = RunRecordings(plan, gateway.redactor)
        self._spending = BudgetTracker(plan.suite.settings.budget, gateway)
        self._places = asyncio.Semaphore(plan.options.concurrency or DEFAULT_CONCURRENCY)

    async def run(self, sandbox: Sandbox) -> MutationReport:
        plan, task = self._plan, asyncio.current_task()
        if task and threading.current_thread() is threading.main_thread():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        if (unset := unset_variables(plan)) and not self._replays.plays:
            raise CannotEvaluate(f"Set {listing(unset)}, which the suite's `env` passes on.")
        if not plan.options.out.exists():  # Only whoever makes the folder has Git ignore it.
            ReportStore(plan.options.out, self._gateway.redactor).begin()
        self._store.begin()
        judge_service = JudgeService(plan, self._gateway)
        minutes = plan.suite.settings.budget.minutes
        try:
            async with (
                staged(plan, sandbox, self._gateway, judge_service, self._progress) as context,
                asyncio.timeout(minutes and minutes * 60),
            ):
                faults = await self._plant_all(context)
        except TimeoutError:
            raise CannotEvaluate(self._spending.ended_by("minutes")) from None
        except asyncio.CancelledError:
            raise CannotEvaluate("The run was cancelled.") from None
        notes = [*self._notes, *self._replays.notes]
        return MutationReport(faults=faults, notes=notes, usage=self._spending.usage)

    async def _plant_all(self, context: RunContext) -> list[FaultResult]:
        cases = self._plan.selected
        self._progress.say(f"Looking for a passing trial of {count(len(cases), 'case')}.")
        trials = await _together(self._passing(context, planned) for planned in cases)
        self._progress.say("Planting faults.")
        found = await _together(
            self._plant_in(context, planned, result)
            for planned, result in zip(cases, trials, strict=True)
            if result
        )
        return [finding for findings in found for finding in findings]

    async def _play(
        self,
        context: RunContext,
        planned: PlannedCase,
        number: int,
        playback: RecordingPlayback | None = None,
    ) -> TrialResult:
        async with self._places:
            result = await run_trial(context, CaseProgress(planned), number, playback)
        self._spending.add(result.trace, result.crew, result.judge, result.bypassed)
        return result

    async def _passing(self, context: RunContext, planned: PlannedCase) -> TrialResult | None:
        """None for a failing row that its dataset allows for."""
        for attempt in range(_TRIES):
            playback = None if attempt else self._replays.playback(planned)
            result = await self._play(context, planned, 1, playback)
            if not result.graded:
                raise CannotEvaluate(self._spending.why_refused or "The run reached its budget.")
            graded = result.graded
            if graded.outcome == "pass":
                return result
            critical = any(check.critical and check.outcome == "fail" for check in graded.checks)
            if critical or any(exchange.fatal for exchange in result.exchanges):
                break
        dataset = planned.case.dataset
        if dataset and dataset.min_rows_passing is not None and not critical:
            self._notes.append(_left_out(planned, "It does not pass."))
            return None
        verb = "fails" if graded.outcome == "fail" else "cannot be graded"
        message = (
            "The suite does not pass, so no fault was planted. "
            f"{quote(planned.case.name)} {verb}: {_complaint(result)}\n"
            "Mend that with the help of `crewgate run`, or choose other cases with --case."
        )
        raise CannotEvaluate(self._gateway.redactor.text(message))

    async def _plant_in(
        self, context: RunContext, planned: PlannedCase, passed: TrialResult
    ) -> list[FaultResult]:
        if passed.bypassed:
            self._notes.append(_left_out(planned, "Its model calls go round the gateway."))
            return []
        healthy = PassingTrial(passed.trace, replies_of(passed.trace, passed.crew.exchanges))
        self._store.write_trace(planned.index, passed.trace)
        # If playback alone fails the case, every fault would seem to be caught.
        playback = ReplyPlayback(healthy.takes)
        control = await self._play(_playing(context, playback), planned, 1)
        if playback.unanswered or not (control.graded and control.graded.outcome == "pass"):
            why = f"It does not pass when played back with no fault: {_complaint(control)}"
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
        result = await self._play(_playing(context, playback), _stubbing(planned, mutant), number)
        fate, why = fault_outcome(mutant, result, playback.unanswered)
        remedies = mutant.remedies if fate == "survived" else ()
        return FaultResult(
            case=name,
            fault=fault,
            fate=fate,
            what=mutant.what,
            why=why,
            check=await first_verified(remedies, healthy.trace, result.trace),
            trace=self._folder / self._store.write_trace(planned.index, result.trace),
        )


def _playing(context: RunContext, playback: ReplyPlayback) -> RunContext:
    return dataclasses.replace(context, plan=with_interceptor(context.plan, playback))


def _stubbing(planned: PlannedCase, mutant: Mutant) -> PlannedCase:
    settings = planned.case.settings
    settings = settings.model_copy(update={"tools": settings.tools | mutant.stubs})
    return dataclasses.replace(planned, case=dataclasses.replace(planned.case, settings=settings))


def _complaint(result: TrialResult) -> str:
    checks = result.graded.checks if result.graded else ()
    messages = (check.message for check in checks if check.outcome != "pass")
    return clip(next(messages, "It made other model calls, or reached the budget."), 600)


async def _together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """The first error ends the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks: Sequence[asyncio.Task[T]] = [group.create_task(each) for each in work]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
