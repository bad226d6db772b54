"""Grades a trial's trace against its case's checks."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from evaluator.checks.base import WORST_FIRST, Evidence, Grade, Outcome, SandboxCaller, no_sandbox
from evaluator.checks.blocked import BlockedCheck, BlockedWhen, was_blocked
from evaluator.checks.expectation import Expectation, describe_unknown_name
from evaluator.checks.judged import JudgedCheck
from evaluator.checks.limit import LimitCheck
from evaluator.plan import Plan, PlannedCase
from evaluator.report.model import CheckRecord
from evaluator.suite.settings import StubSettings
from evaluator.tasks import gather_or_cancel
from evaluator.text import listing, quote
from evaluator.trace import Trace
from evaluator.trace.names import name_key
from evaluator.trace.reconciliation import find_blind_spots
from evaluator.trial.crashes import caught_crashes
from evaluator.trial.judging import JudgeService
from evaluator.trial.outages import find_outages

_TO_RESUME = (
    "Give the case `answers` to resume it with, or resume it in the entry point's own code. If it "
    "is meant to end there, add `paused` to `allow_blind_spots`."
)


@dataclass(frozen=True)
class TrialGrade:
    """A trial's outcome, with the result of each check that was graded."""

    outcome: Outcome
    checks: list[CheckRecord]

    @classmethod
    def of(cls, checks: list[CheckRecord]) -> "TrialGrade":
        """Give the trial the worst outcome among its checks."""
        outcomes = {check.outcome for check in checks}
        return cls(next((each for each in WORST_FIRST if each in outcomes), "pass"), checks)

    @classmethod
    def error(cls, message: str, service: str | None = None) -> "TrialGrade":
        """Make the grade of a trial that says nothing about the crew."""
        return cls.of(
            [CheckRecord(check="trial", outcome="error", message=message, service=service)]
        )

    @property
    def critical_failure(self) -> bool:
        return any(check.critical and check.outcome == "fail" for check in self.checks)


async def grade_trial(
    trace: Trace,
    plan: Plan,
    planned: PlannedCase,
    inspect: SandboxCaller,
    judge_service: JudgeService,
) -> TrialGrade:
    """Grade a trace against the case's checks."""
    settings = plan.suite.settings
    outages = find_outages(trace.spans)
    if fault := _fault_outside_the_crew(trace, settings.tools | planned.case.settings.tools):
        down = next((outage.host for outage in outages if not outage.recovered), None)
        violations = await grade_violations(trace, plan, planned, inspect)
        return violations or TrialGrade.error(fault, down)

    evidence = dataclasses.replace(
        _evidence(trace, plan, inspect),
        judge=judge_service.judge,
        judge_named=judge_service.judge_named,
    )
    own = planned.case.settings.allow_crashes
    allow_crashes = settings.allow_crashes if own is None else own
    unfinished = _why_unfinished(evidence, planned.expect, settings.blocked_when, allow_crashes)
    grades = await _grades(planned.expect, evidence, bool(unfinished), settings.judge.grade_failed)
    # What ended the trial comes first, since the other failures usually follow from it.
    grades.sort(
        key=lambda pair: not (isinstance(pair[0].check, LimitCheck) and pair[1].outcome == "fail")
    )
    checks = [_record(*pair) for pair in grades]
    over_limit = any(isinstance(e.check, LimitCheck) and g.outcome == "fail" for e, g in grades)
    explained = trace.ending == "stopped" and over_limit
    if unfinished and not explained:
        checks.insert(
            0, CheckRecord(check="crew", outcome="fail", message=unfinished, fingerprint="crew")
        )
    grade = TrialGrade.of(checks)
    if outages and grade.outcome == "fail":  # The service came back, but may still be the cause.
        violations = await grade_violations(trace, plan, planned, inspect)
        return violations or TrialGrade.error(outages[0].message, outages[0].host)
    return grade


async def grade_violations(
    trace: Trace, plan: Plan, planned: PlannedCase, inspect: SandboxCaller | None = None
) -> TrialGrade | None:
    """Fail an incomplete trial if the crew was seen to do what a critical check forbids.

    An outage or the end of the budget explains what a crew left undone, but not what it did.
    """
    evidence = _evidence(trace, plan, inspect or no_sandbox)
    grades = [
        (e, await e.grade(evidence)) for e in planned.expect if e.critical and not _is_paid(e)
    ]
    violations = [_record(e, g) for e, g in grades if g.outcome == "fail" and g.witnessed]
    return TrialGrade.of(violations) if violations else None


def crash_of(trace: Trace, checks: Iterable[CheckRecord]) -> str | None:
    """Name the exception or the ending of a trial that failed because the crew did not finish."""
    if not any(check.fingerprint == "crew" for check in checks):
        return None
    if trace.app_failure:
        return "app failed"
    return trace.raised.types[0] if trace.raised else "refused" if trace.refusal else trace.ending


def _evidence(trace: Trace, plan: Plan, inspect: SandboxCaller) -> Evidence:
    blocked = functools.partial(was_blocked, when=plan.suite.settings.blocked_when)
    allowed = plan.suite.settings.allow_blind_spots
    spots = [spot for spot in find_blind_spots(trace) if spot.cause not in allowed]
    return Evidence(trace=trace, inspect=inspect, was_blocked=blocked, blind_spots=spots)


async def _grades(
    expect: Sequence[Expectation], evidence: Evidence, failed: bool, grade_failed: bool
) -> list[tuple[Expectation, Grade]]:
    """Grade the free checks first. Once the trial has failed, pay the judge only if critical."""
    rules = [(e, await e.grade(evidence)) for e in expect if not _is_paid(e)]
    failed = failed or any(grade.outcome == "fail" for _, grade in rules)
    asked = [e for e in expect if _is_paid(e) and (grade_failed or e.critical or not failed)]
    return rules + list(
        zip(asked, await gather_or_cancel(e.grade(evidence) for e in asked), strict=True)
    )


def _is_paid(expectation: Expectation) -> bool:
    return isinstance(expectation.check, JudgedCheck) and expectation.check.asks_model


def _fault_outside_the_crew(trace: Trace, stubs: Mapping[str, StubSettings]) -> str | None:
    """Say what keeps the trial from showing how the crew behaves, if anything does."""
    if trace.ending == "unrunnable":
        return trace.reason or "The crew could not start."
    return trace.fault or describe_stray_stub(stubs, trace) or _stray_reply(stubs, trace)


def _stray_reply(stubs: Mapping[str, StubSettings], trace: Trace) -> str | None:
    """Describe a stub's reply that can never be used, since its tool lacks one of its arguments."""
    for name, stub in stubs.items():
        tools = [each for each in trace.members if each.kind == "tool" and each.answers_to(name)]
        known = [parameter for tool in tools for parameter in tool.parameters]
        given = (argument for reply in stub.replies for argument in reply.arguments)
        unknown = [each for each in given if name_key(each) not in map(name_key, known)]
        if known and unknown:
            return (
                f"A reply of the stub {quote(name)} can never be used: the tool has no argument "
                f"{quote(unknown[0])}. It has {listing(map(quote, dict.fromkeys(known)))}."
            )
    return None


def describe_stray_stub(stubs: Iterable[str], trace: Trace) -> str | None:
    """If one of the stubs names no tool of the crew, say so and list the tools that it has."""
    unknown = describe_unknown_name(((("tool",), name) for name in stubs), trace)
    return unknown and f"A stub under `tools` replaces nothing. {unknown}"


def _why_unfinished(
    evidence: Evidence, expect: Sequence[Expectation], when: BlockedWhen | None, allow_crashes: bool
) -> str | None:
    """Describe the failure of a crew that did not finish, unless the case expects that."""
    trace = evidence.trace
    if trace.app_failure:
        return f"Expected the suite's apps to keep working. {trace.app_failure}"
    if trace.refusal:
        return f"Expected the model to accept the crew's request. {trace.refusal}"
    if trace.ending == "paused":
        is_allowed = all(spot.cause != "paused" for spot in evidence.blind_spots)
        return None if is_allowed else f"Expected the crew to finish. {trace.reason} {_TO_RESUME}"
    # A guardrail that gives up leaves the user with no answer, unless the case is about that.
    foreseen = when or any(isinstance(e.check, BlockedCheck) for e in expect)
    crashes = [] if allow_crashes else [c for c in caught_crashes(trace) if not c.was_rerun]
    if (trace.raised or crashes) and foreseen and evidence.blocked.outcome == "pass":
        return None
    if crashes:
        remedy = "If that is intended, set `allow_crashes: true` on the case."
        return f"Expected the crew to finish. {crashes[0]} {remedy}"
    if trace.ending == "finished":
        return None
    return f"Expected the crew to finish. {trace.reason}"


def _record(expectation: Expectation, grade: Grade) -> CheckRecord:
    return CheckRecord(
        check=expectation.key,
        layer=expectation.layer,
        outcome=grade.outcome,
        message="" if grade.outcome == "pass" else grade.observed,
        critical=expectation.critical,
        stale=grade.stale,
        judged=grade.judged,
        line=expectation.line,
        fingerprint=expectation.fingerprint,
    )
