"""Applying a suite to saved traces, with no run of the crew."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime

from evaluator.checks.python import PythonCheck
from evaluator.errors import CannotEvaluate
from evaluator.gateway import Gateway, GatewaySession
from evaluator.plan.model import Plan
from evaluator.report.model import Report, TrialRecord
from evaluator.report.store import ReportStore
from evaluator.run.budget import BudgetTracker, totals
from evaluator.run.loop import DEFAULT_CONCURRENCY
from evaluator.run.progress import ProgressListener
from evaluator.run.saved import REGRADED, SavedCaseProgress, SavedRun
from evaluator.run.setup import crew_variables, gateway_for, sandbox_for
from evaluator.run.summary import summarise
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.worker_client import WorkerClient, WorkerProcess
from evaluator.state.inspector import TrialInspector
from evaluator.tasks import gather_or_cancel
from evaluator.trial.grading import grade_trial
from evaluator.trial.judging import JudgeService

_FRESH_COPY = "Python checks ran in a fresh copy of the project, without what the trials wrote."


def regrade(
    plan: Plan, saved: SavedRun, progress: ProgressListener, sandbox: Sandbox | None = None
) -> Report:
    """Store a new report, with its own copy of the traces. Raises only BadUsage."""
    saved.protect(plan.options.out)
    tallies = saved.tallies(plan)
    for case in filter(None, (tally.saved for tally in tallies)):
        for record in case.records:
            saved.trace(record)  # A damaged one is found before the judge is paid for any.
    if not any(
        isinstance(e.check, PythonCheck) for t in tallies if t.saved for e in t.planned.expect
    ):
        sandbox = None
    else:
        sandbox = sandbox or sandbox_for(plan)
    with gateway_for(plan) as gateway:
        return asyncio.run(_Regrading(plan, saved, gateway, progress).finish(tallies, sandbox))


class _Regrading:
    def __init__(
        self, plan: Plan, saved: SavedRun, gateway: Gateway, progress: ProgressListener
    ) -> None:
        self._plan, self._saved, self._gateway, self._progress = plan, saved, gateway, progress
        self._redactor = gateway.redactor
        self._store = ReportStore(plan.options.out, self._redactor)
        self._judging = JudgeService(plan, gateway)
        self._spending = BudgetTracker(plan.suite.settings.budget, gateway)
        self._places = asyncio.Semaphore(plan.options.concurrency or DEFAULT_CONCURRENCY)
        self._worker: WorkerClient | None = None
        self._env: dict[str, str] = {}

    async def finish(self, tallies: list[SavedCaseProgress], sandbox: Sandbox | None) -> Report:
        started_at, began, problem = datetime.now(UTC), time.monotonic(), None
        self._store.begin()
        try:
            await self._run([tally for tally in tallies if not tally.planned.skipped], sandbox)
        except asyncio.CancelledError:
            problem = "The run was cancelled."
        except CannotEvaluate as error:
            problem = str(error)
        before, usage = self._saved.report, self._judging.usage
        report = summarise(
            self._plan,
            tallies,
            problem=problem,
            notes=[REGRADED, _FRESH_COPY] if sandbox else [REGRADED],
            started_at=started_at.isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - began, 2),
            sandbox=before.sandbox,
            framework=before.framework,
            models=before.models,
            usage=totals(self._gateway.ledger.usage),
            judge_usage=totals(usage) if usage.calls else None,
        )
        return self._store.write_report(report)

    async def _run(self, tallies: list[SavedCaseProgress], sandbox: Sandbox | None) -> None:
        if not tallies:
            raise CannotEvaluate("Every case was skipped, by this command or by the saved run.")
        self._judging.check(plays_users=False)
        minutes = self._plan.suite.settings.budget.minutes
        async with (
            self._gateway.serve(),
            self._judging.open(),
            self._attached(sandbox) if sandbox else contextlib.nullcontext(),
        ):
            try:
                async with asyncio.timeout(minutes and minutes * 60):
                    await gather_or_cancel(map(self._decide, tallies))
            except TimeoutError:
                raise CannotEvaluate(self._spending.ended_by("minutes")) from None

    @contextlib.asynccontextmanager
    async def _attached(self, sandbox: Sandbox) -> AsyncIterator[None]:
        """For Python checks, which get the variables that they would in a run."""
        session = GatewaySession()
        async with (
            sandbox.open(lambda line: self._progress.say(self._redactor.text(line))) as connection,
            WorkerClient.attach(connection) as self._worker,
        ):
            port = await self._worker.tunnel("127.0.0.1", self._gateway.port)
            self._env = self._gateway.variables(session, port) | crew_variables(self._plan)
            with self._gateway.open_session(session):
                yield

    async def _decide(self, tally: SavedCaseProgress) -> None:
        if tally.saved:
            await gather_or_cancel(self._grade(tally, record) for record in tally.saved.records)
            tally.close()
        self._progress.case_decided(tally)

    async def _grade(self, tally: SavedCaseProgress, before: TrialRecord) -> None:
        async with self._places:
            if reached := self._spending.reached:
                raise CannotEvaluate(reached)
            trace = self._saved.trace(before)
            with self._inspector() as inspector:
                graded = await grade_trial(
                    trace, self._plan, tally.planned, inspector.grade, self._judging
                )
        name = self._store.write_trace(tally.planned.index, trace)
        record = before.model_copy(
            update={"outcome": graded.outcome, "checks": graded.checks, "trace": name}
        )
        tally.add(trace, record)
        self._progress.trial_finished(tally, record)

    @contextlib.contextmanager
    def _inspector(self) -> Iterator[TrialInspector]:
        """In a fresh copy of the project: the trial's own is gone, with whatever it wrote."""
        with self._worker.workspace() if self._worker else contextlib.nullcontext() as workspace:

            async def spawn() -> WorkerProcess:
                assert workspace, "only a Python check inspects, and one starts the sandbox"
                return await workspace.spawn(self._plan, self._env)

            yield TrialInspector(self._plan, spawn)
