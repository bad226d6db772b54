"""The loop that asks for trials until each case is decided."""

import asyncio
import contextlib
import importlib
import signal
import threading
import time
import traceback
from collections import Counter
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from evaluator.errors import CannotEvaluate
from evaluator.gateway import Gateway, Ticket
from evaluator.report.model import Report, TrialRecord
from evaluator.report.store import Store
from evaluator.run.equipment import gateway_for, sandbox_for
from evaluator.run.grading import Graded, grade_trial
from evaluator.run.judging import Judging
from evaluator.run.plan import Plan
from evaluator.run.progress import Progress
from evaluator.run.remote import Worker
from evaluator.run.slots import Slots
from evaluator.run.summary import summarise, totals
from evaluator.run.tally import Tally
from evaluator.run.trial import Stage, Trial
from evaluator.run.world import open_worlds
from evaluator.sandbox.base import Sandbox
from evaluator.text import count, listing
from evaluator.trace import Trace, Usage

DEFAULT_CONCURRENCY = 20
_SAME_BREAKAGE = 20
"""After this many trials that could not start, for one reason, the rest would not either."""


def evaluate(plan: Plan, progress: Progress, sandbox: Sandbox | None = None) -> Report:
    """Run the plan and store its report. Raises only BadUsage, before anything has run."""
    sandbox = sandbox or sandbox_for(plan)
    with gateway_for(plan) as gateway:
        return asyncio.run(_Run(plan, sandbox, gateway, progress).finish())


class _Run:
    def __init__(self, plan: Plan, sandbox: Sandbox, gateway: Gateway, progress: Progress) -> None:
        self._plan, self._sandbox, self._gateway, self._progress = plan, sandbox, gateway, progress
        self._redactor = gateway.redactor
        self._store = Store(plan.options.out, self._redactor)
        self._tallies = [Tally(planned) for planned in plan.cases]
        self._slots = Slots(plan.options.concurrency or DEFAULT_CONCURRENCY)
        self._judging = Judging(plan, gateway)
        self._models: dict[str, None] = {}
        self._outside = Usage()  # What went round the gateway.
        self._breakages: Counter[str] = Counter()
        self._framework: str | None = None
        self._problem: str | None = None
        self._work: asyncio.Task[None] | None = None

    async def finish(self) -> Report:
        started_at, began = datetime.now(UTC), time.monotonic()
        self._store.begin()
        self._work = asyncio.create_task(self._run())
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                reason = f"The run was cancelled ({number.name})."
                asyncio.get_running_loop().add_signal_handler(number, self._halt, reason)
        try:
            await self._work
        except asyncio.CancelledError:
            self._problem = self._problem or "The run was cancelled."
        except CannotEvaluate as error:
            self._problem = self._problem or str(error)
        except Exception:  # Whatever went wrong, the finished trials are worth keeping.
            self._problem = (
                f"This is a bug in crewgate. Please report it.\n{traceback.format_exc()}"
            )
        if not self._problem and len(self._breakages) == 1 and not self._any_graded():
            self._problem = next(iter(self._breakages))
        report = summarise(
            self._plan,
            self._tallies,
            problem=self._problem,
            started_at=started_at.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - began, 2),
            sandbox=self._sandbox.name,
            framework=self._framework,
            models=list(self._models),
            usage=totals(self._gateway.usage + self._outside),
            judge_usage=totals(self._judging.usage) if self._judging.usage.calls else None,
        )
        return self._store.write_report(report)

    def _halt(self, problem: str) -> None:
        """Only the first call cancels: a second would interrupt the sandbox's clean-up."""
        if self._work and not self._problem:
            self._problem = problem
            self._work.cancel()

    async def _run(self) -> None:
        tallies = [tally for tally in self._tallies if not tally.planned.skipped]
        if not tallies:
            reasons = dict.fromkeys(tally.planned.skipped or "" for tally in self._tallies)
            raise CannotEvaluate(f"Every case was skipped. {' '.join(reasons)}")
        async with self._stage() as stage:
            minutes = self._plan.suite.settings.budget.minutes
            spent = f"The run reached its budget of {minutes:g} minutes." if minutes else ""
            loop = asyncio.get_running_loop()
            timer = loop.call_later(minutes * 60, self._halt, spent) if minutes else None
            try:
                async with asyncio.TaskGroup() as group:
                    for tally in tallies:
                        group.create_task(self._decide(stage, tally))
            except* CannotEvaluate as errors:
                self._problem = self._problem or str(_first(errors))
            finally:
                self._work = None
                if timer:
                    timer.cancel()

    @contextlib.asynccontextmanager
    async def _stage(self) -> AsyncIterator[Stage]:
        env = self._crew_variables()
        async with (
            self._gateway.serve(),
            self._judging.open(),
            self._sandbox.open(self._say) as connection,
        ):
            # The worker is busy importing the framework, so this import costs no time now.
            importlib.import_module("genai_prices")
            async with Worker.attach(connection) as worker:
                self._framework = worker.framework
                cases = count(len(self._plan.selected), "case")
                self._say(f"Running {cases} on {worker.framework}, tier {self._plan.tier_name}.")
                port = await worker.tunnel("127.0.0.1", self._gateway.port)
                async with open_worlds(self._plan, worker, self._say) as worlds:
                    yield Stage(
                        plan=self._plan,
                        worker=worker,
                        gateway=self._gateway,
                        port=port,
                        env=env,
                        worlds=worlds,
                        judging=self._judging,
                    )

    def _crew_variables(self) -> dict[str, str]:
        environ, wanted = self._plan.environ, self._plan.suite.settings.env
        if unset := [
            name for name, value in wanted.items() if value is None and not environ.get(name)
        ]:
            raise CannotEvaluate(
                f"The suite's `env` passes {listing(unset)} to the crew, but crewgate was given no "
                "value. Set it in the workflow's `env`, or in a .env file beside the suite."
            )
        return {name: environ[name] if value is None else value for name, value in wanted.items()}

    def _say(self, line: str) -> None:
        self._progress.say(self._redactor.text(line))

    async def _decide(self, stage: Stage, tally: Tally) -> None:
        while wanted := tally.wanted:
            async with asyncio.TaskGroup() as group:
                for _ in range(wanted):
                    tally.launched += 1
                    group.create_task(self._try(stage, tally, tally.launched))
        self._progress.case_decided(tally)

    async def _try(self, stage: Stage, tally: Tally, number: int) -> None:
        async with self._slots.take(rank=number):
            if tally.unrunnable:
                return
            self._check_budget()
            async with Trial.open(stage, tally.planned) as trial:
                trace = await trial.run(number)
                graded = await grade_trial(
                    trace, self._plan, tally.planned, trial.inspector.grade, self._judging
                )
        self._count(tally, trace, graded)
        self._learn(trace, trial.ticket)

    def _count(self, tally: Tally, trace: Trace, graded: Graded) -> None:
        record = TrialRecord(
            number=trace.trial,
            outcome=graded.outcome,
            trace=self._store.write_trace(tally.planned.index, trace),
            seconds=trace.seconds,
            usage=totals(trace.usage),
            checks=graded.checks,
        )
        tally.add(trace, record)
        self._progress.trial_finished(tally, record)

    def _learn(self, trace: Trace, ticket: Ticket) -> None:
        """Take from one trial what bears on the whole run."""
        answered = [call for call in trace.model_calls if call.status == "ok"]
        self._models |= dict.fromkeys(call.name for call in answered)
        if answered and not ticket.exchanges:
            self._outside += trace.usage
        if trace.ending == "unrunnable":
            where = trace.raised.traceback if trace.raised else ""
            breakage = f"{trace.reason}\n{where}".strip()
            self._breakages[breakage] += 1
            if self._breakages[breakage] >= _SAME_BREAKAGE and not self._any_graded():
                self._halt(breakage)
        for exchange in ticket.exchanges:
            if exchange.hopeless and exchange.provider not in self._gateway.working:
                self._halt(exchange.fault or "")

    def _any_graded(self) -> bool:
        return any(tally.graded for tally in self._tallies)

    def _check_budget(self) -> None:
        budget, usage = self._plan.suite.settings.budget, self._gateway.usage + self._outside
        if budget.model_calls and usage.calls >= budget.model_calls:
            raise CannotEvaluate(
                f"The run reached its budget of {budget.model_calls:,} model calls."
            )
        if budget.usd and (usage.cost_usd or 0) >= budget.usd:
            raise CannotEvaluate(f"The run reached its budget of ${budget.usd:g}.")


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
