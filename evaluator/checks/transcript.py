"""Turns a trace into the text that a judge reads. It has no ids or times, so equal trials match."""

from collections.abc import Iterable
from typing import Any

from evaluator.checks.base import Evidence
from evaluator.checks.request_spans import requests_in
from evaluator.credentials import mask_credentials
from evaluator.trace import Kind, Span, Trace

# The labels for a span's name, agent, input and output, by kind. None leaves that field out.
_FIELDS: dict[Kind, tuple[str | None, ...]] = {
    "turn": ("turn", None, "user_said", "crew_answered"),
    "step": ("flow_step", None, None, "returned"),
    "task": (None, "assigned_to", "task", "answer"),
    "agent": ("agent", None, None, "answer"),
    "handoff": ("handoff_to", "from", "sent", "reply"),
    "tool": ("tool", "called_by", "arguments", "result"),
    "retrieval": ("searched", "by", "query", "found"),
    "guardrail": ("guardrail", None, None, None),
}
_STATUSES = {
    "claimed": "never ran: the agent made up the call and its result",
    "rejected": "never ran: it was rejected",
    "failed": "failed",
    "unfinished": "did not finish",
    "cached": "answered from a cache",
}


def request_of(evidence: Evidence) -> dict[str, Any]:
    """Return the user's input. In a conversation, that is every message up to the judged turn."""
    trace, turns = evidence.trace, evidence.turns or evidence.trace.turns
    request: dict[str, Any] = {"user_input": trace.inputs} if trace.inputs else {}
    typed = {"command_line": trace.args, "answers_to_prompts": trace.answers}
    request |= {name: list(words) for name, words in typed.items() if words}
    if turns:
        earlier = [{"user": turn.input, "crew": turn.output} for turn in turns[:-1]]
        return request | {"conversation": [*earlier, {"user": turns[-1].input}]}
    # A crew that takes no inputs has its request written into it.
    written = [span.input for span in trace.children(None) if span.input and span.kind != "request"]
    return request or {"user_input": written or [task.input for task in trace.find("task")]}


def answer_of(part: Trace | Span) -> Any:
    """Return the answer of a trial or span, or the reason why it has none."""
    why = part.reason if isinstance(part, Trace) else part.error
    return {"no_answer": why} if part.output is None and why else part.output


def within(trace: Trace, spans: Iterable[Span]) -> list[Span]:
    """Return these spans and all inside them but HTTP requests, in order and once each."""
    found = {inner.id: inner for span in spans for inner in (span, *trace.descendants(span))}
    return [found[number] for number in sorted(found) if found[number].kind != "request"]


def steps_of(spans: Iterable[Span]) -> tuple[dict[str, Any], ...]:
    """Describe the spans that a judge is shown. Model calls are left out."""
    return tuple(step(span) for span in spans if span.kind in _FIELDS)


def transcript_of(trace: Trace) -> tuple[dict[str, Any], ...]:
    """Describe every step, and then the structured result if it differs from the answer."""
    result = () if trace.result in (None, trace.output) else ({"structured_result": trace.result},)
    return (*steps_of(trace.spans), *result)


def requests_sent(spans: Iterable[Span]) -> tuple[dict[str, Any], ...]:
    """Describe what the crew sent to services other than its models, without credentials."""
    return tuple(
        mask_credentials(
            {"sent": f"{sent.method} {sent.url}", "query": sent.query, "body": sent.body}
        )
        for _, sent in requests_in(spans)
        if sent.method and not (sent.setup or sent.model_call)
    )


def step(span: Span) -> dict[str, Any]:
    """Describe one span with labels that a judge can understand."""
    labels = (*_FIELDS[span.kind], "status", "error")
    values = (
        span.name,
        span.agent,
        span.input,
        span.output,
        _STATUSES.get(span.status),
        span.error,
    )
    pairs = zip(labels, values, strict=True)
    return {label: value for label, value in pairs if label and value is not None}


def sources_in(steps: Iterable[dict[str, Any]]) -> list[Any]:
    """Return what tools and searches really returned in these steps, and nothing made up."""
    real = (each for each in steps if each.get("status") in (None, _STATUSES["cached"]))
    return [each[label] for each in real for label in ("result", "found") if label in each]


def system_prompt_of(trace: Trace, role: str | None) -> str:
    """Return an agent's system prompt, which holds its goal and backstory."""
    for call in trace.find("model", by=role) if role else ():
        for message in call.input if isinstance(call.input, list) else ():
            if isinstance(message, dict) and message.get("role") == "system":
                return str(message.get("content"))
    return role or ""
