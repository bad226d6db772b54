"""What every command that runs or grades trials needs: a store, a budget, a judge and signals."""

import asyncio
import contextlib
import importlib
import signal
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import cached_property
from typing import Any, TypeVar

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.gateway import Gateway
from evaluator.gateway.ledger import UsageLedger
from evaluator.plan import Plan, PlannedCase
from evaluator.report.html.page import page_template
from evaluator.report.store import ReportStore
from evaluator.run.budget import BudgetTracker
from evaluator.run.progress import ProgressListener
from evaluator.run.recordings import RunRecordings
from evaluator.run.semaphore import PrioritySemaphore
from evaluator.run.setup import crew_variables, redactor_for, scripted_model
from evaluator.sandbox.base import Sandbox, WorkerConnection
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.state.services import open_service_pool
from evaluator.trial.context import RunContext
from evaluator.trial.judging import JudgeService
from evaluator.trial.result import RecordedReplies, TrialResult, run_trial
from evaluator.trial.startup_advice import StartupAdvisor

T = TypeVar("T")

DEFAULT_CONCURRENCY = 20
STOP_REASONS = {
    number: f"The run was cancelled ({number.name})." for number in (signal.SIGINT, signal.SIGTERM)
}
"""The signals that stop a run, each with the problem that its report then gives."""


@contextlib.contextmanager
def open_session(
    plan: Plan, progress: ProgressListener, choose_sandbox: Callable[[Plan], Sandbox]
) -> Iterator["Session"]:
    """Make the session for a plan. Any scripted model that it needs lasts as long as the block."""
    with scripted_model(plan) as script_url:
        yield Session(plan, progress, choose_sandbox, script_url)


class Session:
    """Holds the services of one command's run, and stops the run on a signal or at its deadline."""

    def __init__(
        self,
        plan: Plan,
        progress: ProgressListener,
        choose_sandbox: Callable[[Plan], Sandbox],
        script_url: str | None,
    ) -> None:
        settings = plan.suite.settings
        ledger = UsageLedger(settings.prices)
        self.plan, self.progress, self._choose_sandbox = plan, progress, choose_sandbox
        self.redactor = redactor_for(plan)
        self.store = ReportStore(plan.options.out, self.redactor)
        self.recordings = RunRecordings(plan, self.redactor)
        self.budget = BudgetTracker(settings.budget, ledger)
        self.slots = PrioritySemaphore(
            plan.options.concurrency or DEFAULT_CONCURRENCY, self.budget.affordable_trials
        )
        self.gateway = Gateway.for_environment(
            plan.environ,
            redactor=self.redactor,
            ledger=ledger,
            admit=self._admit_call,
            script_url=script_url,
        )
        self.judge_service = JudgeService(plan, self.gateway, may_lack_key=self.recordings.plays)
        self._interruptible: asyncio.Task[Any] | None = None
        self._stop_reason: str | None = None

    @cached_property
    def sandbox(self) -> Sandbox:
        """The sandbox for the plan's crew. Choosing it raises if the engine it needs is absent."""
        return self._choose_sandbox(self.plan)

    def supervise(self, work: Coroutine[Any, Any, T]) -> T:
        """Run the work to its end, or until a signal or the deadline stops it.

        Whatever ends it early is raised as CannotEvaluate, so that the caller can still report the
        trials that finished. The exception is BadUsage from the set-up, before any trial.
        """
        try:
            return asyncio.run(self._stopping_on_signals(work))
        except asyncio.CancelledError:
            raise CannotEvaluate(self._stop_reason or "The run was cancelled.") from None
        except BadUsage:  # What a trial raises arrives in an exception group instead.
            raise
        except Exception as error:
            if not isinstance(cause := _first_cause(error), CannotEvaluate):
                message = f"This is a bug in crewgate. Please report it.\n{traceback.format_exc()}"
                raise CannotEvaluate(message) from error
            raise (CannotEvaluate(self._stop_reason) if self._stop_reason else cause) from None

    @contextlib.asynccontextmanager
    async def start_trials(self) -> AsyncIterator[RunContext]:
        """Start the sandbox, the gateway, the judge and the suite's services, then the deadline."""
        self.judge_service.check()
        # The sandbox starts first, so that our own slow imports overlap the worker's.
        async with self.sandbox.open(self.say) as connection, self.serve_models():
            importlib.import_module("genai_prices.data")
            page_template()
            importlib.import_module("evaluator.gateway.proxy.server")
            async with self._attach(self.plan, connection) as context:
                with self.deadline():
                    yield context

    @contextlib.asynccontextmanager
    async def start_other_project(self, plan: Plan) -> AsyncIterator[RunContext]:
        """Start a second sandbox inside `start_trials`, on the same gateway, judge and budget."""
        async with (
            self._choose_sandbox(plan).open(self.say) as connection,
            self._attach(plan, connection) as context,
        ):
            yield context

    @contextlib.asynccontextmanager
    async def serve_models(self) -> AsyncIterator[None]:
        """Start the gateway and the judge, which is all that grading needs."""
        async with self.gateway.serve(), self.judge_service.open():
            yield

    async def run_trial(
        self,
        context: RunContext,
        planned: PlannedCase,
        number: int,
        playback: RecordedReplies | None = None,
    ) -> TrialResult:
        """Run and grade one trial when a slot is free, and charge it to the budget."""
        async with self.slots.take(rank=number):
            result = await run_trial(context, planned, number, playback)
        self.budget.add_trial(result)
        return result

    @contextlib.contextmanager
    def deadline(self) -> Iterator[None]:
        """Stop the block once `budget.minutes` have passed. Nothing interrupts what follows it."""
        timer = None
        if minutes := self.plan.suite.settings.budget.minutes:
            reason = self.budget.limit_message("minutes")
            timer = asyncio.get_running_loop().call_later(minutes * 60, self._stop, reason)
        try:
            yield
        finally:
            self._interruptible = None  # Only clean-up is left.
            if timer:
                timer.cancel()

    def say(self, line: str) -> None:
        """Show a line about the set-up, with any secret in it masked."""
        self.progress.say(self.redactor.text(line))

    @contextlib.asynccontextmanager
    async def _attach(self, plan: Plan, connection: WorkerConnection) -> AsyncIterator[RunContext]:
        from evaluator.gateway.proxy.server import ServiceProxy

        async with (
            WorkerClient.attach(
                connection, StartupAdvisor(plan).explain_framework_import
            ) as worker,
            open_service_pool(plan, worker, self.redactor, self.say) as service_pool,
        ):
            settings, port = (
                plan.suite.settings,
                await worker.tunnel("127.0.0.1", self.gateway.port),
            )
            proxy = await ServiceProxy.start(
                self.gateway,
                port,
                worker,
                settings.hosts,
                network=settings.network,
                in_container=self.sandbox.name == "docker",
            )
            yield RunContext(
                plan=plan,
                worker=worker,
                gateway=self.gateway,
                proxy=proxy,
                port=port,
                env=crew_variables(plan),
                service_pool=service_pool,
                judge_service=self.judge_service,
            )

    async def _stopping_on_signals(self, work: Coroutine[Any, Any, T]) -> T:
        self._interruptible = asyncio.current_task()
        if threading.current_thread() is threading.main_thread():
            for number, reason in STOP_REASONS.items():
                asyncio.get_running_loop().add_signal_handler(number, self._stop, reason)
        return await work

    def _stop(self, reason: str) -> None:
        """Cancel the work once only, since a second cancellation would interrupt its clean-up."""
        if self._interruptible and not self._stop_reason:
            self._stop_reason = reason
            self._interruptible.cancel()

    def _admit_call(self) -> bool:
        self.slots.wake_waiters()  # The prices seen so far may show room for more trials at once.
        return self.budget.admit_call()


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
