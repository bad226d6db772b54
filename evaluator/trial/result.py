"""Runs one trial and grades it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from evaluator.gateway import GatewaySession, ModelExchange
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.plan import PlannedCase
from evaluator.trace import Span, Trace
from evaluator.trial.grading import TrialGrade, grade_trial, grade_violations
from evaluator.trial.runner import RunContext, Trial


class RecordedReplies(Protocol):
    """Answers a trial's model calls from a recording, or returns None to let a call go live."""

    def for_crew(self, request: ProviderRequest) -> ProviderReply | None: ...

    def for_judge(self, request: ProviderRequest) -> ProviderReply | None: ...


@dataclass(kw_only=True, eq=False)
class TrialResult:
    """One trial's trace and grade, with the model calls that the crew and the judge made."""

    trace: Trace
    crew: GatewaySession
    judge: GatewaySession
    bypassed: Sequence[Span] = ()
    """The crew's model calls that bypassed the gateway."""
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
        """Whether a recording answered every one of the crew's model calls."""
        calls = self.crew.exchanges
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

        def result_of(trace: Trace, grade: TrialGrade | None) -> TrialResult:
            return TrialResult(
                trace=trace, crew=trial.session, judge=judge, bypassed=trial.bypassed, graded=grade
            )

        trace: Trace | None = None
        try:
            with context.judge_service.on_account(judge):
                trace = await trial.run(number)
                return result_of(trace, await _grade(context, planned, trial, trace, judge))
        except BaseException:
            seen = trace or trial.trace_so_far(number)
            violations = await grade_violations(seen, context.plan, planned)
            if trace or violations:
                on_interrupt(result_of(seen, violations))
            raise


async def _grade(
    context: RunContext, planned: PlannedCase, trial: Trial, trace: Trace, judge: GatewaySession
) -> TrialGrade | None:
    """A trial that the budget cut short says nothing about the crew, unless it did harm first."""
    plan, inspect = context.plan, trial.inspector.grade
    if trial.session.over_budget or judge.over_budget:
        return await grade_violations(trace, plan, planned, inspect)
    grade = await grade_trial(trace, plan, planned, inspect, context.judge_service)
    return grade if grade.critical_failure or not judge.over_budget else None
