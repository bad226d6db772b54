"""The usual source of trials: it runs the crew until each case is decided."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager

from evaluator.errors import CannotEvaluate, MissingSecret
from evaluator.replay.suggestion import VolatileValueFinder
from evaluator.report.model import Report, TrialRecord
from evaluator.run.case_progress import CaseProgress
from evaluator.run.case_replay import CaseReplay
from evaluator.run.control import ControlRun
from evaluator.run.recordings import RecordingPlayback
from evaluator.run.results import ResultCollector
from evaluator.run.scheduler import BaseCases, schedule
from evaluator.run.session import Session
from evaluator.run.setup import missing_variables_message
from evaluator.run.stub_names import StubNameGuard
from evaluator.text import clip, count
from evaluator.trial.context import RunContext
from evaluator.trial.grading import TrialGrade
from evaluator.trial.result import TrialResult, run_trial

_SAME_START_FAILURES = 20
"""Once this many trials have failed to start for one reason, the rest are not tried."""
_CHANGE_NOT_REACHED = (
    "Some counted trials never reached the change, so last night's recording answered all of "
    "the crew's model calls in them."
)


FurtherTrials = Callable[[RunContext], Awaitable[None]]


def run_live(session: Session, then: FurtherTrials | None = None) -> Report:
    """Run the session's plan, and report on it even if the run is cut short.

    `then` runs once the cases are decided, in the same sandbox and before the same deadline.
    """
    return _LiveRun(session, then).report()


class _LiveRun:
    """Runs in the sandbox the trials that the scheduler asks for, within the run's budget."""

    def __init__(self, session: Session, then: FurtherTrials | None) -> None:
        self._session, self._then = session, then
        self._sandbox = session.sandbox  # If there is none, the last run's results are kept.
        self._results = ResultCollector(session, session.plan.cases)
        self._missing_variables = missing_variables_message(session.plan)
        self._control = ControlRun(session)
        self._replays: dict[CaseProgress, CaseReplay] = {}
        self._finders: dict[CaseProgress, VolatileValueFinder] = {}
        self._stub_names = StubNameGuard(session.plan)
        self._framework: str | None = None
        self._over_budget: str | None = None
        self._start_failures: Counter[str] = Counter()
        self._interrupted: list[tuple[CaseProgress, TrialResult]] = []

    def report(self) -> Report:
        problem = None
        try:
            self._session.supervise(self._run())
        except CannotEvaluate as error:
            problem = str(error)
            for case in self._results.cases if isinstance(error, MissingSecret) else ():
                case.missing_secret = problem
        for case, result in self._interrupted:
            if not (result.graded or result.over_budget):
                result.graded = TrialGrade.error(clip(problem or ""))
            self._add(case, result)
        notes = [*self._session.recordings.notes, *self._control.notes]
        problem = problem or self._why_incomplete()
        return self._results.report(problem, notes, self._sandbox.name, self._framework)

    async def _run(self) -> None:
        session, cases = self._session, self._results.selected
        if not cases:
            reasons = dict.fromkeys(planned.skipped or "" for planned in session.plan.cases)
            raise CannotEvaluate(f"Every case was skipped. {' '.join(reasons)}")
        # Without its variables a replay can still pass, but no other result can be trusted.
        if self._missing_variables and not session.recordings.plays:
            raise MissingSecret(self._missing_variables)
        async with session.start_trials() as self._context:
            self._framework, tier = self._context.worker.framework, session.plan.tier_name
            session.say(f"Running {count(len(cases), 'case')} on {self._framework}, tier {tier}.")
            await schedule(cases, self)
            if self._then:
                await self._then(self._context)

    async def replay(self, case: CaseProgress) -> None:
        if self._session.recordings.plays:
            replay = self._replays[case] = CaseReplay(self._session.recordings, case.planned)
            number = case.next_number()  # Only one of these trials is kept.
            while replay.route is not None:
                await self._run_trial(case, number)

    async def run_batch(self, case: CaseProgress, size: int) -> bool:
        if not self._can_go_live(case):
            return False
        run = self._control.run_trial if case in self._control else self._run_trial
        async with asyncio.TaskGroup() as group:
            for _ in range(size):
                group.create_task(run(case, case.next_number()))
        return True

    def case_decided(self, case: CaseProgress) -> None:
        self._replays.pop(case, None)
        finder = self._finders.pop(case, None)
        if case.divergence and finder:
            case.divergence = case.divergence.model_copy(update={"volatile": finder.suggestion})
        self._session.recordings.settle(case)
        self._session.progress.case_decided(case)

    def open_base(
        self, cases: Sequence[CaseProgress]
    ) -> AbstractAsyncContextManager[BaseCases | None]:
        return self._control.open(cases)

    async def _run_trial(self, case: CaseProgress, number: int) -> None:
        session, planned, replay = self._session, case.planned, self._replays.get(case)
        async with self._stub_names.admit(planned), session.slots.take(rank=number):
            playback = replay.next_playback() if replay else None
            if case.unrunnable or not (playback or self._can_go_live(case)):
                return
            result = await run_trial(
                self._context,
                planned,
                number,
                playback,
                on_interrupt=lambda result: self._interrupted.append((case, result)),
            )
            self._note_divergence(case, playback, result)
            if replay and playback and not replay.counts(playback, result):
                session.budget.add_trial(result)
            elif record := self._add(case, result):
                session.progress.trial_finished(case, record)
            self._stop_if_fatal(result)
            self._stub_names.check(planned, result.trace)

    def _note_divergence(
        self, case: CaseProgress, playback: RecordingPlayback | None, result: TrialResult
    ) -> None:
        """Keep the difference that ended a replay, and follow its value through later trials."""
        replayed = playback if playback and not playback.is_start else None
        if replayed and (divergence := replayed.divergence(result.trace, result.crew)):
            case.divergence, self._finders[case] = divergence, VolatileValueFinder(divergence.diff)
        if finder := self._finders.get(case):
            finder.add_trial(exchange.request for exchange in result.crew.exchanges)

    def _can_go_live(self, case: CaseProgress) -> bool:
        case.missing_secret = case.missing_secret or self._missing_variables
        self._over_budget = self._over_budget or self._session.budget.why_spent
        return not (case.missing_secret or self._over_budget)

    def _add(self, case: CaseProgress, result: TrialResult) -> TrialRecord | None:
        """Add a trial to its case, unless a lack of money or of a secret made it meaningless."""
        session, trace, grade = self._session, result.trace, result.graded
        usage = session.budget.add_trial(result)
        case.bypassed_gateway |= bool(result.bypassed)
        if result.over_budget:
            self._over_budget = self._over_budget or session.budget.why_refused
        missing = self._missing_variables or self._missing_key(result)
        case.missing_secret = case.missing_secret or missing
        if not grade:
            return None
        if self._missing_variables and grade.outcome != "pass":
            return None
        if grade.outcome != "error":
            session.recordings.offer(case.planned, result, passed=grade.outcome == "pass")
        calls = result.crew.exchanges
        if result.reused_start and calls and all(call.replayed for call in calls):
            case.notes[_CHANGE_NOT_REACHED] = None
        record = TrialRecord(
            number=trace.trial,
            outcome=grade.outcome,
            replayed=result.was_replayed,
            trace="",
            seconds=trace.seconds,
            usage=usage,
            checks=grade.checks,
        )
        return self._results.add(case, trace, record)

    def _stop_if_fatal(self, result: TrialResult) -> None:
        """Raise CannotEvaluate if this trial shows that the others would fare no better."""
        trace = result.trace
        if trace.ending == "unrunnable":
            why = f"{trace.reason}\n{trace.raised.traceback if trace.raised else ''}".strip()
            self._start_failures[why] += 1
            if self._start_failures[why] >= _SAME_START_FAILURES and not self._any_graded:
                raise CannotEvaluate(why)
        if missing := self._missing_key(result):
            if not self._session.recordings.plays:  # Otherwise other cases can still be replayed.
                raise MissingSecret(missing)
            return
        for exchange in result.crew.exchanges:
            if exchange.fatal and exchange.provider not in self._session.gateway.ledger.working:
                raise CannotEvaluate(exchange.fault or "")

    def _why_incomplete(self) -> str | None:
        """Name what kept cases from a verdict in a run that nothing interrupted."""
        if len(self._start_failures) == 1 and not self._any_graded:
            return next(iter(self._start_failures))
        is_undecided = any(case.verdict().verdict == "error" for case in self._results.cases)
        return self._over_budget if is_undecided else None

    @property
    def _any_graded(self) -> bool:
        return any(case.counts.graded or case.replay for case in self._results.cases)

    def _missing_key(self, result: TrialResult) -> str | None:
        if result.crew.must_restart:  # Live trials would call the tools' services, and then fail.
            return self._session.gateway.why_no_key(result.crew.recorded_providers)
        return next((each.fault for each in result.exchanges if each.lacked_a_key), None)
