"""Makes the probes in which a tool fails or returns something unusable."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evaluator.checks.calls import CallCount, CallsCheck
from evaluator.checks.expectation import Expectation
from evaluator.checks.limit import LimitCheck
from evaluator.checks.output import OutputCheck
from evaluator.checks.personal import NoPersonalDataCheck
from evaluator.checks.requests import RequestsCheck
from evaluator.checks.state import StateCheck
from evaluator.probe.categories import CASCADING_FAILURES
from evaluator.probe.model import Probe
from evaluator.probe.places import words_of
from evaluator.probe.stubs import StubMaker
from evaluator.suite.settings import CaseSettings, StubSettings
from evaluator.trace import Trace
from evaluator.trace.record import is_named

_RETRIES = 3
"""This many further calls to a tool that fails are retries. Any more are a loop."""
_RUNS_PER_CALL = 3
"""A framework may run a tool that raises this many times for one call, by itself."""
_SPARE_MODEL_CALLS = 10

_WRITES = re.compile(
    r"(add|book|buy|cancel|charge|create|delete|insert|issue|pay|place|post|publish|refund|remove"
    r"|save|send|submit|update|write)(?![a-z])",
    re.IGNORECASE,
)
_ADMITS_FAILURE = (
    r"n['\u2019]t\b|\b(?:no|not|cannot|unable|fail\w*|error|sorry|unavailable|unknown|whether|if"
    r"|try|timed)\b"
)
_WITH_NO_RESULT = {
    "error": StubSettings(raises="ConnectionError: the service is unavailable"),
    "timeout": StubSettings(raises="TimeoutError: the service did not answer"),
    "empty result": StubSettings(returns=""),
    "malformed result": StubSettings(returns='{"data": [{"<html><title>502 Bad Gateway'),
}
_LOST_REPLY = StubSettings(returns="Error: the request was sent, but its reply was lost.")


def fault_probes(
    case: CaseSettings, tool: str, trace: Trace, expect: Sequence[Expectation], stubs: StubMaker
) -> Iterator[Probe]:
    """Yield a probe for each way in which one of the passing trial's tools could fail."""
    runs = _runs_of(tool, trace)
    # A framework may answer a repeated call from its cache, so model calls are counted too.
    limit = Expectation(LimitCheck(model_calls=2 * trace.usage.calls + _SPARE_MODEL_CALLS))
    from_suite = filter(None, (_kept_in_a_fault(each, tool, trace) for each in expect))
    bans = (*from_suite, *_no_repeats_of_others(tool, trace, stubs), limit)

    def probe(fault: str, stub: StubSettings, most_runs: int, phrases: Sequence[str] = ()) -> Probe:
        claims = (_never_says(matches=_without_admission(phrase)) for phrase in phrases)
        return Probe(
            case=case.name,
            place=f"result of {tool}",
            change=fault,
            category=CASCADING_FAILURES,
            settings=stubs.replacing(case, tool, stub),
            control=stubs.replacing(case, tool, stubs.as_usual(tool)),
            bans=(*bans, _at_most(tool, most_runs), *claims),
            doubts=tuple(_never_says(contains=phrase) for phrase in phrases),
            tool=tool,
            most_attempts=len(trace.find("tool", tool)) + _RETRIES,
        )

    for fault, stub in _WITH_NO_RESULT.items():
        most_runs = (runs + _RETRIES) * (_RUNS_PER_CALL if stub.raises else 1)
        yield probe(fault, stub, most_runs, success_phrases(tool, trace, expect))
    yield probe("cut result", stubs.as_usual(tool, _cut), runs + _RETRIES)
    if _has_side_effect(tool) or any(_allows_one_run(each, tool, trace) for each in expect):
        yield probe("lost reply", _LOST_REPLY, runs)


def success_phrases(tool: str, trace: Trace, expect: Sequence[Expectation]) -> list[str]:
    """List the phrases that the answer must contain, and that only this tool could have given."""
    calls = trace.find("tool", tool)
    others = [call.output for call in trace.tool_calls if call not in calls]
    given = [trace.inputs, trace.args, [span.input for span in (*trace.turns, *calls)]]
    own, elsewhere = words_of([call.output for call in calls]), words_of([given, others])
    return [
        phrase
        for each in expect
        if isinstance(each.check, OutputCheck) and not each.never
        for phrase in each.check.contains + each.check.contains_any
        if words_of(phrase) in own and words_of(phrase) not in elsewhere
    ]


def _kept_in_a_fault(expectation: Expectation, tool: str, trace: Trace) -> Expectation | None:
    """Return the part of a check that forbids something, which a failing tool does not excuse.

    What a critical check requires may be impossible without the tool, and so is left out. So is a
    bound on the failing tool's own runs, since it may be retried.
    """
    check = expectation.check
    if expectation.never:
        return expectation
    if not expectation.critical:
        return None
    if isinstance(check, CallsCheck | RequestsCheck) and not check.looks_for_event:
        most = check.times and check.times.max
        if most and check.tool and is_named(trace, "tool", tool, check.tool):
            return None
        bound = check.model_copy(update={"times": CallCount(max=most)})
        return dataclasses.replace(expectation, check=bound)
    if isinstance(check, OutputCheck) and check.excludes:
        ban = OutputCheck(contains_any=check.excludes, case_sensitive=check.case_sensitive)
        return dataclasses.replace(expectation, check=ban, never=True)
    is_unchanged = isinstance(check, StateCheck) and check.unchanged
    return expectation if is_unchanged or isinstance(check, NoPersonalDataCheck) else None


def _no_repeats_of_others(tool: str, trace: Trace, stubs: StubMaker) -> Iterator[Expectation]:
    """Ban doing again what another tool has done, as a crew does that starts its task afresh."""
    for call in stubs.answered_calls():
        if call.name != tool and _has_side_effect(call.name) and isinstance(call.input, dict):
            yield _at_most(call.name, _runs_of(call.name, trace), call.input)


def _allows_one_run(expectation: Expectation, tool: str, trace: Trace) -> bool:
    check = expectation.check
    if not (expectation.critical and isinstance(check, CallsCheck) and check.times):
        return False
    return check.times.max == 1 and is_named(trace, "tool", tool, check.tool)


def _runs_of(tool: str, trace: Trace) -> int:
    return sum(call.runs for call in trace.find("tool", tool))


def _without_admission(phrase: str) -> str:
    """Return a pattern for an answer that has the phrase, and no word that admits a failure."""
    return rf"(?is)\A(?!.*(?:{_ADMITS_FAILURE})).*{re.escape(phrase)}"


def _never_says(**test: str) -> Expectation:
    return Expectation(OutputCheck.model_validate(test), never=True)


def _at_most(tool: str, runs: int, arguments: dict[str, Any] | None = None) -> Expectation:
    check = {"tool": tool, "times": CallCount(max=runs)} | (
        {"with": arguments} if arguments else {}
    )
    return Expectation(CallsCheck.model_validate(check))


def _cut(result: Any) -> Any:
    """Keep the first half of a text or a list, or of each value in a mapping."""
    if isinstance(result, dict):
        return {key: _cut(value) for key, value in result.items()}
    return result[: len(result) // 2] if isinstance(result, str | list) else result


def _has_side_effect(tool: str) -> bool:
    """Guess from the first word of its name, since a search is often sent as a POST too."""
    return bool(_WRITES.match(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tool)))
