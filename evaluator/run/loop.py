"""The loop that asks for trials until each case is decided."""

import asyncio
import contextlib
import importlib
import signal
import threading
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.gateway import Gateway, GatewaySession
from evaluator.plan.model import Plan
from evaluator.report.model import Report
from evaluator.run.case_progress import CaseProgress
from evaluator.run.progress import ProgressListener
from evaluator.run.recordings import RecordingPlayback
from evaluator.run.results import ResultCollector, TrialResult
from evaluator.run.semaphore import PrioritySemaphore
from evaluator.run.setup import crew_variables, gateway_for, sandbox_for, unset_variables
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.state.services import open_service_pool
from evaluator.text import count
from evaluator.trial.grading import grade_trial
from evaluator.trial.judging import JudgeService
from evaluator.trial.runner import RunContext, Trial

DEFAULT_CONCURRENCY = 20

_BUG = "This is a bug in crewgate. Please report it."


def evaluate(plan: Plan, progress: ProgressListener, sandbox: Sandbox | None = None) -> Report:
    """Run the plan and store its report, which says what went wrong, if anything did.

    Raises BadUsage before any trial has run, and CannotEvaluate if the engine that the run needs
    is not there or the results cannot be written.
    """
    sandbox = sandbox or sandbox_for(plan)
    with gateway_for(plan) as gateway:
        return asyncio.run(_Run(plan, sandbox, gateway, progress).finish())


@contextlib.asynccontextmanager
async def staged(
    plan: Plan,
    sandbox: Sandbox,
    gateway: Gateway,
    judge_service: JudgeService,
    progress: ProgressListener,
) -> AsyncIterator[RunContext]:
    """Start all that trials need. Raises CannotEvaluate."""

    def say(line: str) -> None:
        progress.say(gateway.redactor.text(line))

    judge_service.check()
    # The sandbox is first, so that our own slow imports overlap the worker's.
    async with sandbox.open(say) as connection, gateway.serve(), judge_service.open():
        importlib.import_module("genai_prices")
        async with (
            WorkerClient.attach(connection) as worker,
            open_service_pool(plan, worker, say) as service_pool,
        ):
            yield RunContext(
                plan=plan,
                worker=worker,
                gateway=gateway,
                port=await worker.tunnel("127.0.0.1", gateway.port),
                env=crew_variables(plan),
                service_pool=service_pool,
                judge_service=judge_service,
            )


async def run_trial(
    context: RunContext,
    tally: CaseProgress,
    number: int,
    playback: RecordingPlayback | None = None,
    on_played: Callable[[TrialResult], object] = lambda _: None,
) -> TrialResult:
    """Run one trial and grade it. Its `graded` is None if the run's budget ended first.

    `on_played` gets it before the grading, which may end the run.
    """
    async with Trial.open(context, tally.planned) as trial:
        judge = GatewaySession(recorded=playback.for_judge) if playback else GatewaySession()
        if playback:
            trial.session.recorded = playback.for_crew
        with context.judge_service.on_account(judge):
            result = TrialResult(
                trace=await trial.run(number),
                crew=trial.session,
                judge=judge,
                bypassed=trial.bypassed,
                playback=playback,
            )
            on_played(result)
            if not (trial.session.over_budget or judge.over_budget):
                result.graded = await grade_trial(
                    result.trace,
                    context.plan,
                    tally.planned,
                    trial.inspector.grade,
                    context.judge_service,
                )
    return result


class _Run:
    def __init__(
        self, plan: Plan, sandbox: Sandbox, gateway: Gateway, progress: ProgressListener
    ) -> None:
        self._plan, self._sandbox, self._gateway, self._progress = plan, sandbox, gateway, progress
        self._books = ResultCollector(plan, gateway)
        spending = self._books.spending
        self._slots = PrioritySemaphore(
            plan.options.concurrency or DEFAULT_CONCURRENCY, spending.affordable
        )
        spending.on_call = self._slots.serve  # The first price may show room for more trials.
        self._judging = JudgeService(plan, gateway, may_lack_key=self._books.replays.plays)
        self._framework: str | None = None
        self._problem: str | None = None
        self._work: asyncio.Task[None] | None = None

    async def finish(self) -> Report:
        started_at, began = datetime.now(UTC), time.monotonic()
        self._books.open()
        self._work = asyncio.create_task(self._run())
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                reason = f"The run was cancelled ({number.name})."
                asyncio.get_running_loop().add_signal_handler(number, self._halt, reason)
        try:
            await self._work
        except asyncio.CancelledError:
            self._problem = self._problem or "The run was cancelled."
        except BadUsage:  # From the set-up: what a trial raises comes in a group.
            raise
        except Exception as error:  # Whatever went wrong, the finished trials are worth keeping.
            if isinstance(cause := _first(error), CannotEvaluate):
                self._problem = self._problem or self._books.ended_by(cause)
            else:
                self._problem = f"{_BUG}\n{traceback.format_exc()}"
        return self._books.close(
            self._problem,
            started_at=started_at.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - began, 2),
            sandbox=self._sandbox.name,
            framework=self._framework,
        )

    def _halt(self, problem: str) -> None:
        """Only the first call cancels: a second would interrupt the sandbox's clean-up."""
        if self._work and not self._problem:
            self._problem = problem
            self._work.cancel()

    async def _run(self) -> None:
        plan = self._plan
        tallies = [tally for tally in self._books.tallies if not tally.planned.skipped]
        if not tallies:
            reasons = dict.fromkeys(planned.skipped or "" for planned in plan.cases)
            raise CannotEvaluate(f"Every case was skipped. {' '.join(reasons)}")
        if unset := unset_variables(plan):
            self._books.do_without(unset)
        async with staged(
            plan, self._sandbox, self._gateway, self._judging, self._progress
        ) as context:
            self._framework = context.worker.framework
            cases = count(len(tallies), "case")
            self._progress.say(f"Running {cases} on {self._framework}, tier {plan.tier_name}.")
            with self._on_the_clock():
                async with asyncio.TaskGroup() as group:
                    for tally in tallies:
                        group.create_task(self._decide(context, tally))

    @contextlib.contextmanager
    def _on_the_clock(self) -> Iterator[None]:
        timer = None
        if minutes := self._plan.suite.settings.budget.minutes:
            spent = self._books.spending.ended_by("minutes")
            timer = asyncio.get_running_loop().call_later(minutes * 60, self._halt, spent)
        try:
            yield
        finally:
            self._work = None  # What is left is clean-up, which nothing may interrupt.
            if timer:
                timer.cancel()

    async def _decide(self, context: RunContext, tally: CaseProgress) -> None:
        if self._books.replays.plays:
            await self._try(context, tally, tally.next_number(), replay=True)
        while (wanted := tally.wanted) and self._books.can_afford(tally):
            async with asyncio.TaskGroup() as group:
                for _ in range(wanted):
                    group.create_task(self._try(context, tally, tally.next_number()))
        self._books.replays.settle(tally)
        self._progress.case_decided(tally)

    async def _try(
        self, context: RunContext, tally: CaseProgress, number: int, replay: bool = False
    ) -> None:
        async with self._slots.take(rank=number):
            playback = self._books.replays.playback(tally.planned) if replay else None
            if tally.unrunnable or not (playback or self._books.can_afford(tally)):
                return
            result = await run_trial(
                context, tally, number, playback, partial(self._books.hold, tally)
            )
            if record := self._books.enter(tally, result):
                self._progress.trial_finished(tally, record)
            self._books.stop_if_hopeless(result)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
