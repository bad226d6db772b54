"""A source of trials that reads an earlier run's traces and grades them with today's suite."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Iterator

from evaluator.checks.limit import LimitCheck
from evaluator.checks.python import PythonCheck
from evaluator.errors import CannotEvaluate
from evaluator.gateway import GatewaySession
from evaluator.report.model import REGRADED_NOTE, CaseReport, Report, TrialRecord
from evaluator.run.case_progress import CaseProgress
from evaluator.run.results import ResultCollector
from evaluator.run.saved import SavedRun, unedited_functions, why_unusable
from evaluator.run.session import Session
from evaluator.run.setup import crew_variables
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.worker_client import WorkerClient, WorkerProcess
from evaluator.state.inspector import TrialInspector
from evaluator.tasks import gather_or_cancel
from evaluator.trace import Trace
from evaluator.trial.grading import grade_trial
from evaluator.trial.masked import WHY_UNGRADED, without_masked_results
from evaluator.trial.result import TrialResult
from evaluator.verdicts.case import gate_for_saved_trials
from evaluator.verdicts.run import settled, with_rates

_FRESH_COPY = "Python checks ran in a fresh copy of the project, without what the trials wrote."


def regrade(saved: SavedRun, session: Session) -> Report:
    """Grade the saved trials again. The new report gets its own copy of their traces."""
    return _Regrade(saved, session).report()


class _Regrade:
    """Grades each saved trial of each case that has not changed its inputs since."""

    def __init__(self, saved: SavedRun, session: Session) -> None:
        plan = session.plan
        self._saved, self._session = saved, session
        self._worker: WorkerClient | None = None
        self._env: dict[str, str] = {}
        saved.refuse_to_overwrite(plan.options.out)
        by_name = {case.name: case for case in saved.report.cases}
        before = [by_name.get(session.redactor.text(each.case.name)) for each in plan.cases]
        cases = [saved.as_it_was_run(plan, each, before[each.index]) for each in plan.cases]
        obstacles = [why_unusable(before[each.index], plan, each) for each in cases]
        self._usable = {
            each.index: case
            for each in cases
            if (case := before[each.index]) and not (each.skipped or obstacles[each.index])
        }
        for case in self._usable.values():
            for record in case.records:
                saved.trace(record)  # This finds a damaged trace before the judge is paid for any.
        checks = (each.check for index in self._usable for each in cases[index].expect)
        self._sandbox = session.sandbox if any(isinstance(c, PythonCheck) for c in checks) else None
        self._results = ResultCollector(session, cases)
        for progress, obstacle in zip(self._results.cases, obstacles, strict=True):
            progress.obstacle = obstacle

    def report(self) -> Report:
        problem, before = None, self._saved.report
        try:
            self._session.supervise(self._run())
        except CannotEvaluate as error:
            problem = str(error)
        notes = [REGRADED_NOTE, _FRESH_COPY] if self._sandbox else [REGRADED_NOTE]
        report = self._results.report(problem, notes, before.sandbox, before.framework)
        policy = report.policy.model_copy(
            update=before.policy.model_dump(include={"min_trials", "exact"})
        )
        complete = report.complete and before.complete
        update = {"regraded": True, "policy": policy, "complete": complete}
        report = with_rates(report.model_copy(update=update))  # The rates depend on the policy.
        return self._with_saved_probes(report)

    def _with_saved_probes(self, report: Report) -> Report:
        """Keep what the probes showed, or grading again would turn a finding into a pass."""
        if not (probes := self._saved.report.probes) or not self._session.plan.tier.probes:
            return report
        self._session.store.copy_probes_from(self._saved.folder)
        skipped = {case.name for case in report.cases if case.verdict == "skipped"}
        results = [result for result in probes.results if result.case not in skipped]
        kept = probes.model_copy(update={"results": results})
        notes = [*report.notes, "The probes keep the results that they had in the saved run."]
        return settled(report.model_copy(update={"probes": kept, "notes": notes}))

    async def _run(self) -> None:
        session, cases = self._session, self._results.selected
        if not cases:
            raise CannotEvaluate("Every case was skipped, by this command or by the saved run.")
        session.judge_service.check(plays_users=False)
        async with (
            session.serve_models(),
            self._start_worker(self._sandbox) if self._sandbox else contextlib.nullcontext(),
        ):
            with session.deadline():
                async with asyncio.TaskGroup() as group:
                    for case in cases:
                        group.create_task(self._decide(case))

    @contextlib.asynccontextmanager
    async def _start_worker(self, sandbox: Sandbox) -> AsyncIterator[None]:
        """Start the sandbox for Python checks, which get the same variables as in a live run."""
        gateway, calls = self._session.gateway, GatewaySession()
        async with (
            sandbox.open(self._session.say) as connection,
            WorkerClient.attach(connection) as self._worker,
        ):
            port = await self._worker.tunnel("127.0.0.1", gateway.port)
            self._env = gateway.variables(calls, port) | crew_variables(self._session.plan)
            with gateway.open_session(calls):
                yield

    async def _decide(self, case: CaseProgress) -> None:
        if before := self._usable.get(case.planned.index):
            await gather_or_cancel(self._grade(case, record) for record in before.records)
            is_same = self._saved.asks_the_same(self._session.plan, case.planned, before)
            if before.control and is_same and case.counts.tally == (before.passed, before.trials):
                case.control, case.before_control = before.control, before.control.gate_counts
            if _could_not_go_live(before):
                case.missing_secret = "The saved run had no key for a live trial."
            if self._saved.report.complete:  # Otherwise it may have stopped at a lucky moment.
                gate = gate_for_saved_trials(case.planned.gate, case.counts)
                case.planned = dataclasses.replace(case.planned, gate=gate)
        self._session.progress.case_decided(case)

    async def _grade(self, case: CaseProgress, before: TrialRecord) -> None:
        session, planned, judge = self._session, case.planned, GatewaySession()
        async with session.slots.take(rank=before.number):
            if why := session.budget.why_spent:
                raise CannotEvaluate(why)
            trace = self._saved.trace(before)
            limited = _stopped_if_over(session.plan.suite.settings.budget.trial_limit, trace)
            with self._inspector() as inspector, session.judge_service.on_account(judge):
                grade = await grade_trial(
                    limited, session.plan, planned, inspector.grade, session.judge_service
                )
        calls_only = dataclasses.replace(trace, spans=())  # The crew's calls were paid for before.
        session.budget.add_trial(TrialResult(trace=calls_only, crew=GatewaySession(), judge=judge))
        same_code = unedited_functions(self._usable[planned.index], session.plan, planned)
        kept = without_masked_results(
            grade, trace, planned.expect, before, session.redactor, same_code
        )
        if kept != grade:
            case.obstacle = WHY_UNGRADED  # The masked trials may be the very ones that leak.
        record = before.model_copy(update={"outcome": kept.outcome, "checks": kept.checks})
        session.progress.trial_finished(case, self._results.add(case, trace, record))

    @contextlib.contextmanager
    def _inspector(self) -> Iterator[TrialInspector]:
        """Give Python checks a fresh copy of the project, since the trial's own copy is gone."""
        plan = self._session.plan
        with self._worker.workspace() if self._worker else contextlib.nullcontext() as workspace:

            async def spawn() -> WorkerProcess:
                assert workspace, "only a Python check inspects, and one starts the sandbox"
                return await workspace.spawn(plan.trial_process, self._env)

            yield TrialInspector(plan, spawn)


def _stopped_if_over(limit: LimitCheck, trace: Trace) -> Trace:
    """Mark a finished trial as stopped, if a run with today's limit would have stopped it."""
    if trace.ending == "finished" and (exceeded := limit.exceeded(trace.usage, trace.seconds)):
        reason = f"It would now be stopped at {exceeded}."
        return dataclasses.replace(trace, ending="stopped", reason=reason)
    return trace


def _could_not_go_live(case: CaseReport) -> bool:
    """Only a missing key lets a replay fail a case by itself, with no critical check."""
    return case.verdict == "fail" and bool(case.replayed) and not (case.trials or case.critical)
