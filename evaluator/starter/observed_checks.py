"""Derives checks from a crew's traces, and keeps those that pass on every one of them."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluator.checks.expectation import ExpectEntry
from evaluator.checks.facts import identifiers_in
from evaluator.starter.checks import CLEAN_TOOLS, ProposedCheck, answer_check
from evaluator.trace import Kind, Trace

_SHORT = 60
_MOST_FACTS = 5

Alternatives = list[ProposedCheck]
"""Several checks of the same behaviour, strongest first. The first that passes is kept."""


async def held_every_time(traces: Sequence[Trace]) -> list[ProposedCheck]:
    """Return the strongest check of each behaviour that passes on all the traces."""
    kept: list[ProposedCheck] = []
    for choice in _choices(traces):
        for proposal in choice:
            if await _holds(proposal, traces):
                if proposal.check not in [other.check for other in kept]:
                    kept.append(proposal)
                break
    return kept


async def _holds(proposal: ProposedCheck, traces: Sequence[Trace]) -> bool:
    expectation = ExpectEntry.model_validate(proposal.check).resolve(line=1)
    for trace in traces:
        if (await expectation.grade_alone(trace)).outcome != "pass":
            return False
    return True


def _choices(traces: Sequence[Trace]) -> Iterator[Alternatives]:
    """Draw candidates from the first trace, since a check must pass on that one too."""
    first = traces[0]
    facts = _facts(first)
    yield from (_route(traces, kind) for kind in ("step", "agent"))
    yield from _handoffs(traces, facts)
    yield from _calls(traces)
    yield [ProposedCheck({"clean_tools": True}, CLEAN_TOOLS)]
    if last := next((span.name for span in reversed(first.agents) if span.name), None):
        why = "A fact from the inputs reached the last agent."
        yield [ProposedCheck({"receives": {"agent": last, "text": fact}}, why) for fact in facts]
    if said := _in_all(facts, [trace.output for trace in traces]):
        yield [ProposedCheck({"output": {"contains": said}}, "The answer kept to the inputs.")]
    yield [answer_check()]
    yield from _result(first)
    if most := max(trace.usage.calls for trace in traces):
        why = f"It took at most {most} model calls. Many more would mean a loop."
        yield [ProposedCheck({"limit": {"model_calls": max(2 * most, most + 5)}}, why)]


def _facts(trace: Trace) -> list[str]:
    """Return the short inputs, and identifiers such as order numbers from the long ones."""
    texts = [value for value in trace.inputs.values() if isinstance(value, str)]
    whole = [text.strip() for text in texts if len(text.split()) <= 4 and len(text.strip()) > 2]
    inner = [word for text in texts if text.strip() not in whole for word in identifiers_in(text)]
    return [fact for fact in dict.fromkeys(whole + inner) if len(fact) <= _SHORT][:_MOST_FACTS]


def _in_all(facts: list[str], texts: Sequence[object]) -> list[str]:
    return [f for f in facts if all(f.casefold() in str(text or "").casefold() for text in texts)]


def _route(traces: Sequence[Trace], kind: Kind) -> Alternatives:
    names = dict.fromkeys(span.name for span in traces[0].find(kind))
    always = [name for name in names if name and all(trace.find(kind, name) for trace in traces)]
    if not always:
        return []
    return [
        ProposedCheck({"route": always}, f"These {kind}s ran, in this order."),
        ProposedCheck({"route": {"includes": always}}, f"These {kind}s ran, in no fixed order."),
    ]


def _handoffs(traces: Sequence[Trace], facts: list[str]) -> Iterator[Alternatives]:
    delivered = (span for span in traces[0].handoffs if span.status == "ok" and span.agent)
    for sender, receiver in dict.fromkeys((span.agent, span.name) for span in delivered):
        sent = [[span.input for span in t.find("handoff", receiver, by=sender)] for t in traces]
        handoff, why = {"from": sender, "to": receiver}, "This handoff was delivered."
        carried = _in_all(facts, sent)
        full = (
            [ProposedCheck({"delegates": {**handoff, "carrying": carried}}, why)] if carried else []
        )
        yield [*full, ProposedCheck({"delegates": handoff}, why)]
    if any(trace.handoffs for trace in traces):
        why = "No handoff was rejected, bounced back, repeated or only claimed."
        yield [ProposedCheck({"clean_handoffs": True}, why)]


def _calls(traces: Sequence[Trace]) -> Iterator[Alternatives]:
    for span in {span.name: span for span in traces[0].tool_calls if span.name}.values():
        calls = [[call.input for call in trace.find("tool", span.name)] for trace in traces]
        steady = {
            name: value
            for name, value in (span.input if isinstance(span.input, dict) else {}).items()
            if _is_simple(value)
            and all(
                any(isinstance(c, dict) and c.get(name) == value for c in each) for each in calls
            )
        }
        by: dict[str, Any] = {"by": span.agent} if span.agent else {}
        with_arguments: list[dict[str, Any]] = (
            [{"with": steady, **by}, {"with": steady}] if steady else []
        )
        yield [
            ProposedCheck({"calls": {"tool": span.name, **detail}}, "This tool really ran.")
            for detail in (*with_arguments, by, {})
        ]


def _result(trace: Trace) -> Iterator[Alternatives]:
    """Propose checks on booleans and one-word fields. Longer text only repeats by chance."""
    fields = trace.result if isinstance(trace.result, dict) else {}
    for name, value in fields.items():
        decided = isinstance(value, bool) or (isinstance(value, str) and value.isidentifier())
        if decided and name.isidentifier() and name not in trace.inputs:
            why = "This field of the result was the same each time."
            yield [ProposedCheck({"result": {"path": name, "equals": value}}, why)]


def _is_simple(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and 0 < len(value) <= _SHORT)
