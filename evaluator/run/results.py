"""A run's books: each finished trial is entered here, and the report is drawn from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.errors import CannotEvaluate, MissingSecret
from evaluator.gateway import Gateway, GatewaySession, ModelExchange
from evaluator.plan.model import Plan
from evaluator.report.coverage import CoverageMeter
from evaluator.report.model import CheckRecord, Report, TrialRecord
from evaluator.report.store import ReportStore
from evaluator.run.budget import BudgetTracker
from evaluator.run.case_progress import CaseProgress
from evaluator.run.recordings import RecordingPlayback, RunRecordings
from evaluator.run.summary import summarise
from evaluator.text import clip, listing
from evaluator.trace import Span, Trace
from evaluator.trial.grading import TrialGrade

_SAME_BREAKAGE = 20
"""After this many trials that could not start, for one reason, the rest would not either."""


@dataclass(kw_only=True, eq=False)
class TrialResult:
    trace: Trace
    crew: GatewaySession
    judge: GatewaySession
    bypassed: Sequence[Span]
    playback: RecordingPlayback | None
    graded: TrialGrade | None = None

    @property
    def exchanges(self) -> list[ModelExchange]:
        return self.crew.exchanges + self.judge.exchanges

    @property
    def was_replayed(self) -> bool:
        """The crew's every model call was answered from the recording."""
        calls = self.crew.exchanges
        return bool(calls) and all(call.replayed for call in calls) and not self.bypassed


class ResultCollector:
    def __init__(self, plan: Plan, gateway: Gateway) -> None:
        self._plan, self._gateway = plan, gateway
        self._store = ReportStore(plan.options.out, gateway.redactor)
        self._coverage = CoverageMeter()
        self._models: dict[str, None] = {}
        self._breakages: Counter[str] = Counter()
        self._held: dict[TrialResult, CaseProgress] = {}
        self._lacking: str | None = None
        self._over_budget: str | None = None
        self.tallies = [CaseProgress(planned) for planned in plan.cases]
        self.spending = BudgetTracker(plan.suite.settings.budget, gateway)
        self.replays = RunRecordings(plan, gateway.redactor)

    def open(self) -> None:
        self._store.begin()

    def do_without(self, variables: Sequence[str]) -> None:
        """Without them a replay can still pass, but nothing else that happens can be trusted."""
        self._lacking = (
            f"The suite's `env` passes {listing(variables)} to the crew, but crewgate was given no "
            "value. Set it in the workflow's `env`, or in a .env file beside the suite."
        )
        if not self.replays.plays:
            raise MissingSecret(self._lacking)

    def can_afford(self, tally: CaseProgress) -> bool:
        """Whether the case can have a live trial."""
        tally.missing_secret = tally.missing_secret or self._lacking
        self._over_budget = self._over_budget or self.spending.reached
        return not (tally.missing_secret or self._over_budget)

    def hold(self, tally: CaseProgress, result: TrialResult) -> None:
        """Should the run end before this trial is entered, its trace is still kept."""
        self._held[result] = tally

    def enter(self, tally: CaseProgress, result: TrialResult) -> TrialRecord | None:
        """None for a trial that says nothing of the crew, for want of money or of a secret."""
        self._held.pop(result, None)
        trace, graded = result.trace, result.graded
        usage = self.spending.add(trace, result.crew, result.judge, result.bypassed)
        self._models |= {call.name: None for call in trace.model_calls if call.status == "ok"}
        tally.bypassed_gateway |= bool(result.bypassed)
        if result.playback:
            tally.divergence = result.playback.divergence(trace, result.crew)
        if not graded or result.judge.over_budget:
            self._over_budget = self._over_budget or self.spending.why_refused
            return None
        record = TrialRecord(
            number=trace.trial,
            outcome=graded.outcome,
            replayed=result.was_replayed,
            trace=self._store.write_trace(tally.planned.index, trace),
            seconds=trace.seconds,
            usage=usage,
            checks=graded.checks,
        )
        tally.missing_secret = tally.missing_secret or self._lacking or self._missing_key(result)
        if self._lacking and record.outcome != "pass":
            return None
        tally.add(trace, record)
        self._coverage.add(trace, tally.planned.expect)
        if record.outcome == "pass":
            self.replays.offer(tally.planned, record.number, result.crew, result.judge)
        return record

    def stop_if_hopeless(self, result: TrialResult) -> None:
        """Raises CannotEvaluate when one trial shows that the others would fare no better."""
        trace = result.trace
        if trace.ending == "unrunnable":
            breakage = f"{trace.reason}\n{trace.raised.traceback if trace.raised else ''}".strip()
            self._breakages[breakage] += 1
            if self._breakages[breakage] >= _SAME_BREAKAGE and not self._any_graded:
                raise CannotEvaluate(breakage)
        if missing := self._missing_key(result):
            if not self.replays.plays:  # Otherwise the other cases may yet be replayed.
                raise MissingSecret(missing)
            return
        for exchange in result.crew.exchanges:
            if exchange.fatal and exchange.provider not in self._gateway.ledger.working:
                raise CannotEvaluate(exchange.fault or "")

    def ended_by(self, error: CannotEvaluate) -> str:
        for tally in self.tallies if isinstance(error, MissingSecret) else ():
            tally.missing_secret = str(error)
        return str(error)

    def close(self, problem: str | None, **facts: Any) -> Report:
        for result, tally in list(self._held.items()):
            if not (result.graded or result.crew.over_budget):
                why = CheckRecord(check="trial", outcome="error", message=clip(problem or ""))
                result.graded = TrialGrade("error", [why])
            self.enter(tally, result)
        if len(self._breakages) == 1 and not self._any_graded:
            problem = problem or next(iter(self._breakages))
        if any(tally.verdict()[0] == "error" for tally in self.tallies):
            problem = problem or self._over_budget
        report = summarise(
            self._plan,
            self.tallies,
            problem=problem,
            notes=[*self.replays.notes, *self.spending.notes],
            models=list(self._models),
            usage=self.spending.usage,
            judge_usage=self.spending.judges,
            spending=self.spending.breakdown,
            coverage=self._coverage.coverage,
            **facts,
        )
        return self._store.write_report(report)

    @property
    def _any_graded(self) -> bool:
        return any(tally.graded or tally.replay for tally in self.tallies)

    def _missing_key(self, result: TrialResult) -> str | None:
        missing_secret = (
            each.fault for each in result.exchanges if self._gateway.lacked_a_key(each)
        )
        return next(missing_secret, None)
