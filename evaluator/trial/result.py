"""Runs one trial and grades it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from evaluator.checks.state import StateCheck
from evaluator.gateway import GatewaySession, ModelExchange
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.gateway.proxy.exchange import ServiceExchange, ServiceReply
from evaluator.plan import PlannedCase
from evaluator.trace import Span, Trace
from evaluator.trial.context import RunContext
from evaluator.trial.grading import TrialGrade, grade_trial, grade_violations
from evaluator.trial.runner import Trial


class RecordedReplies(Protocol):
    """Answers a trial's model calls from a recording, or returns None to let a call go live."""

    providers: frozenset[str]
    """The providers of the crew's recorded calls."""
    is_start: bool
    """Whether it is the start of a live trial, which counts as live however much of it matches."""

    def for_crew(self, request: ProviderRequest) -> ProviderReply | None: ...

    def for_judge(self, request: ProviderRequest) -> ProviderReply | None: ...

    def for_service(self, exchange: ServiceExchange) -> ServiceReply | None: ...


@dataclass(kw_only=True, eq=False)
class TrialResult:
    """One trial's trace and grade, with the model calls that the crew and the judge made."""

    trace: Trace
    crew: GatewaySession
    judge: GatewaySession
    bypassed: Sequence[Span] = ()
    """The crew's model calls that bypassed the gateway."""
    reused_start: bool = False
    """Whether it is a live trial that began with the model calls of a recorded one."""
    graded: TrialGrade | None = None
    """This is None if the run ended before grading did, and no critical check had failed."""

    @property
    def exchanges(self) -> list[ModelExchange]:
        return self.crew.exchanges + self.judge.exchanges

    @property
    def over_budget(self) -> bool:
        """Whether the gateway refused one of its calls because the run's budget was spent."""
        return self.crew.over_budget or self.judge.over_budget

    @property
    def was_replayed(self) -> bool:
        """Whether it is a replay in which a recording answered all of the crew's model calls."""
        calls = [] if self.reused_start else self.crew.exchanges
        return bool(calls) and all(call.replayed for call in calls) and not self.bypassed


async def run_trial(
    context: RunContext,
    planned: PlannedCase,
    number: int,
    playback: RecordedReplies | None = None,
    on_interrupt: Callable[[TrialResult], object] = lambda _: None,
) -> TrialResult:
    """Run one trial of a case and grade it.

    If the run is stopped meanwhile, `on_interrupt` receives whatever is worth keeping: a trial that
    had finished, or an unfinished one in which a critical check had already failed.
    """
    async with Trial.open(context, planned) as trial:
        judge = GatewaySession(recorded=playback.for_judge) if playback else GatewaySession()
        if playback:
            trial.session.recorded = playback.for_crew
            trial.session.recorded_providers = playback.providers
        # A request that the recording lacks ends a replay. If it ended a live trial, only the
        # trials that kept to their recordings would be counted.
        if playback and not playback.is_start:
            trial.session.recorded_service = playback.for_service

        def result_of(trace: Trace, grade: TrialGrade | None) -> TrialResult:
            return TrialResult(
                trace=trace,
                crew=trial.session,
                judge=judge,
                bypassed=trial.bypassed,
                reused_start=bool(playback and playback.is_start),
                graded=grade,
            )

        trace: Trace | None = None
        try:
            with context.judge_service.on_account(judge):
                trace = await trial.run(number)
                if trial.session.over_budget:
                    trace = _cut_short(trace)
                return result_of(trace, await _grade(context, planned, trial, trace, judge))
        except BaseException:
            seen = trace or _cut_short(trial.trace_so_far(number))
            violations = await grade_violations(seen, context.plan, planned)
            if trace or violations:
                on_interrupt(result_of(seen, violations))
            raise


def _cut_short(trace: Trace) -> Trace:
    """Mark an unfinished trace, so that grading it again does not blame the crew for its end."""
    return replace(trace, fault=trace.fault or "The run ended before this trial did.")


async def _grade(
    context: RunContext, planned: PlannedCase, trial: Trial, trace: Trace, judge: GatewaySession
) -> TrialGrade | None:
    """Grade a trial. One that was cut short says nothing of the crew, unless it did harm first."""
    plan, inspect = context.plan, trial.inspector.grade
    if trial.session.over_budget or judge.over_budget or _must_start_again(trial.session, planned):
        return await grade_violations(trace, plan, planned, inspect)
    grade = await grade_trial(trace, plan, planned, inspect, context.judge_service)
    return grade if grade.critical_failure or not judge.over_budget else None


def _must_start_again(session: GatewaySession, planned: PlannedCase) -> bool:
    """Return whether a replay left its recording in a way that only a wholly live trial can judge.

    The gateway says so when it cannot send a request on. Also, a service that was answered from the
    recording has not really been changed, so the `state` checks of a live trial cannot read it.
    """
    used_recording = any(request.state == "replayed" for request in session.requests)
    went_live = any(not call.replayed for call in session.exchanges)
    reads_state = any(isinstance(each.check, StateCheck) for each in planned.expect)
    return session.must_restart or (used_recording and went_live and reads_state)
