"""Suggests checks that would catch a fault. Each is verified before it is offered."""

import re
from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from evaluator.checks.base import Outcome
from evaluator.checks.expectation import ExpectEntry
from evaluator.checks.facts import mentions
from evaluator.mutate.facts import argument_to_change, facts_in
from evaluator.trace import Span, Trace

SuggestedCheck = dict[str, Any]
"""An item to add to a case's `expect` list, as plain data."""

FOR_AN_EFFECT = (
    "Only a `state` check can see this. Read back what the tool should have changed, as in "
    "`- state: {sqlite: FILE, query: SELECT ..., equals: VALUE}`, or with `postgres`, `file`, "
    "`http` or `command`. If the tool changes nothing, there is nothing to add."
)
_MOST_WORDS = 5


def for_handoff(handoff: Span, trace: Trace) -> list[SuggestedCheck]:
    """Suggest checks for a fault in a handoff, most specific first."""
    parties = {"from": handoff.agent, "to": handoff.name} if handoff.agent else {"to": handoff.name}
    carrying = [{**parties, "carrying": [fact]} for fact in facts_in(handoff.input, trace)[:1]]
    return [{"delegates": each} for each in (*carrying, parties)]


def for_call(call: Span, trace: Trace) -> list[SuggestedCheck]:
    """Suggest checks for a fault in a tool call, most specific first."""
    name, tool = argument_to_change(call, trace), {"tool": call.name}
    exact = [{**tool, "with": {name: call.input[name]}}] if name else []
    times = sum(each.runs for each in trace.find("tool", call.name))
    return [{"calls": each} for each in (*exact, tool, {**tool, "times": {"min": times}})]


def for_answer(trace: Trace) -> list[SuggestedCheck]:
    """Suggest checks for a wrong answer, preferring words that came from a tool's result."""
    fields = trace.result if isinstance(trace.result, dict) else {}
    decided = {k: v for k, v in fields.items() if isinstance(v, bool) or str(v).isidentifier()}
    learnt = [call.output for call in trace.tool_calls]
    words = list(dict.fromkeys(re.findall(r"\w{2,}", trace.output or "")))
    words.sort(key=lambda word: (not mentions(learnt, word), -len(word)))
    return [
        *({"result": {"path": name, "equals": value}} for name, value in decided.items()),
        *({"output": {"contains": word}} for word in words[:_MOST_WORDS]),
        {"output": {"equals": trace.output}},
    ]


def for_loop(repeated: Span, trace: Trace) -> list[SuggestedCheck]:
    """Suggest checks for a loop. Each still lets a healthy trial try something twice."""
    calls, times = trace.usage.calls, len(trace.find(repeated.kind, repeated.name))
    few = {"calls": {"tool": repeated.name, "times": {"max": times + 1}}}
    return [
        {"limit": {"model_calls": calls + max(calls, 5)}},
        few if repeated.kind == "tool" else {"clean_handoffs": True},
        {"limit": {"model_calls": calls + 2}},
    ]


async def first_verified(
    remedies: Sequence[SuggestedCheck], healthy: Trace, faulty: Trace
) -> str | None:
    """Return, as YAML, the first check that passes the healthy trial and fails the faulty one."""
    for remedy in remedies:
        ((key, value),) = remedy.items()
        text = yaml.safe_dump(
            value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
        )
        line = f"- {key}: {text.strip()}"
        if [await _outcome(line, trace) for trace in (healthy, faulty)] == ["pass", "fail"]:
            return line
    return None


async def _outcome(line: str, trace: Trace) -> Outcome:
    try:
        expectation = ExpectEntry.model_validate(yaml.safe_load(line)[0]).resolve(line=1)
    except ValidationError:
        return "error"
    return (await expectation.grade_alone(trace)).outcome
