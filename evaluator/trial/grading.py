"""From a trace to a trial's outcome."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evaluator.checks.base import Evidence, Grade, Outcome, SandboxCaller
from evaluator.checks.blocked import BlockedCheck, BlockedWhen, was_blocked
from evaluator.checks.expectation import Expectation, describe_unknown_name
from evaluator.checks.judged import JudgedCheck
from evaluator.checks.limit import LimitCheck
from evaluator.plan.model import Plan, PlannedCase
from evaluator.report.model import CheckRecord
from evaluator.tasks import gather_or_cancel
from evaluator.trace import Trace
from evaluator.trial.judging import JudgeService


@dataclass(frozen=True)
class TrialGrade:
    outcome: Outcome
    checks: list[CheckRecord]


async def grade_trial(
    trace: Trace,
    plan: Plan,
    planned: PlannedCase,
    inspect: SandboxCaller,
    judge_service: JudgeService,
) -> TrialGrade:
    settings = plan.suite.settings
    blocked = functools.partial(was_blocked, when=settings.blocked_when)
    evidence = Evidence(
        trace=trace, inspect=inspect, was_blocked=blocked, judge=judge_service.judge
    )
    if trace.ending == "unrunnable":
        return await _despite(trace.reason or "The crew could not start.", planned.expect, evidence)
    stubbed = settings.tools | planned.case.settings.tools
    if fault := trace.fault or _stray_stub(stubbed, trace):
        return await _despite(fault, planned.expect, evidence)

    mishap = _mishap(evidence, planned.expect, settings.blocked_when)
    grades = await _grades(planned.expect, evidence, bool(mishap), settings.judge.grade_failed)
    # What ended the trial comes first, since the other failures usually follow from it.
    grades.sort(
        key=lambda pair: not (isinstance(pair[0].check, LimitCheck) and pair[1].outcome == "fail")
    )
    checks = [_record(*pair) for pair in grades]
    over_limit = any(isinstance(e.check, LimitCheck) and g.outcome == "fail" for e, g in grades)
    explained = trace.ending == "stopped" and over_limit
    if mishap and not explained:
        checks.insert(
            0, CheckRecord(check="crew", outcome="fail", message=mishap, fingerprint="crew")
        )
    outcomes = {check.outcome for check in checks}
    return TrialGrade(
        "fail" if "fail" in outcomes else "error" if "error" in outcomes else "pass", checks
    )


async def _grades(
    expect: Sequence[Expectation], evidence: Evidence, failed: bool, grade_failed: bool
) -> list[tuple[Expectation, Grade]]:
    """Rules first. Once they fail a trial, only a critical check is worth the judge's price."""
    rules = [(e, await e.grade(evidence)) for e in expect if not _is_paid(e)]
    failed = failed or any(grade.outcome == "fail" for _, grade in rules)
    asked = [e for e in expect if _is_paid(e) and (grade_failed or e.critical or not failed)]
    return rules + list(
        zip(asked, await gather_or_cancel(e.grade(evidence) for e in asked), strict=True)
    )


def _is_paid(expectation: Expectation) -> bool:
    return isinstance(expectation.check, JudgedCheck) and expectation.check.asks_model


async def _despite(fault: str, expect: Sequence[Expectation], evidence: Evidence) -> TrialGrade:
    """An outage explains what the crew left undone, but not a forbidden thing that it did."""
    grades = [(e, await e.grade(evidence)) for e in expect if e.critical and not _is_paid(e)]
    violations = [
        _record(*pair) for pair in grades if pair[1].outcome == "fail" and pair[1].witnessed
    ]
    return TrialGrade("fail", violations) if violations else _void(fault)


def _void(message: str) -> TrialGrade:
    return TrialGrade("error", [CheckRecord(check="trial", outcome="error", message=message)])


def _stray_stub(names: Iterable[str], trace: Trace) -> str | None:
    absent = describe_unknown_name(((("tool",), name) for name in names), trace)
    return absent and f"A stub under `tools` replaces nothing. {absent}"


def _mishap(
    evidence: Evidence, expect: Sequence[Expectation], when: BlockedWhen | None
) -> str | None:
    trace = evidence.trace
    if trace.refusal:
        return f"Expected the model to accept the crew's request. {trace.refusal}"
    # A guardrail that gives up leaves the user with no answer, unless the case is about that.
    foreseen = when or any(isinstance(e.check, BlockedCheck) for e in expect)
    if trace.ending == "finished" or (
        trace.raised and foreseen and evidence.blocked.outcome == "pass"
    ):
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
