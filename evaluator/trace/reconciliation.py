"""Finds the blind spots that show when the parts of a trace are compared with each other.

A model's reply is a witness that does not depend on the framework. If it asks for a tool and no
span records that call, or if it was given where no agent was at work, then the framework left
something out.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .blind_spots import Aspect, BlindSpot
from .messages import Message, mappings, merge_reply, read_messages
from .names import name_key
from .record import Span, Trace, is_named

AGENTS_WORK: tuple[Aspect, ...] = ("agents", "tools", "prompts")
"""What is hidden when an agent ran and the framework did not report it."""

# Without native tool calls, a model asks for a tool in these two lines of text.
_TEXT_ACTION = re.compile(r"\bAction:[ *`]*(\w[^\n*`]{0,100})[*`\s]{1,20}Action Input:")
_HANDOFF_TOOLS = ("transferto", "transferbackto", "delegateworktocoworker", "askquestiontocoworker")
_WORKERS = ("agent", "step", "task", "crew", "flow")


@dataclass(frozen=True, eq=False)
class ToolRequest:
    """A call to a tool, or a handoff, that a model's reply asked for."""

    model: Span
    name: str
    id: str | None = None
    """The id that its result is sent back under, or None if it was written as text."""
    arguments: Any = None

    @property
    def is_handoff(self) -> bool:
        return name_key(self.name).startswith(_HANDOFF_TOOLS)


def find_blind_spots(trace: Trace) -> tuple[BlindSpot, ...]:
    """Return the blind spots that a trace records, and those that its own spans reveal."""
    requests = [r for call in trace.model_calls for r in tool_requests(call, _reply(call))]

    def was_answered(request: ToolRequest) -> bool:
        later = (call.input for call in trace.model_calls if call.start >= request.model.start)
        return any(result_of(request, read_messages(sent)) is not None for sent in later)

    missing = unaccounted_blind_spots(trace, unaccounted(trace, requests), was_answered)
    found = (*_work_without_an_agent(trace), *_agents_without_a_span(trace), *missing)
    return tuple(dict.fromkeys((*trace.blind_spots, *found)))


def tool_requests(model: Span, reply: Message) -> Iterator[ToolRequest]:
    """Yield the calls that a reply asks for, natively or as text."""
    for call in mappings(reply.get("tool_calls")):
        yield ToolRequest(model, str(call["name"]), str(call["id"]), call["arguments"])
    for name in _TEXT_ACTION.findall(reply["content"]):
        yield ToolRequest(model, name.strip())


def result_of(request: ToolRequest, messages: Iterable[Message]) -> str | None:
    """Return the result of a request that these messages give to a model, if they hold one."""
    ids = (request.id, request.name)  # Some providers give a call no id.
    results = (m["content"] for m in messages if m["role"] == "tool" and m["tool_call_id"] in ids)
    return next(results, None)


def unaccounted(trace: Trace, requests: Sequence[ToolRequest]) -> list[ToolRequest]:
    """Pair each request with a span of its own, and return the requests that are left over."""
    spare = {span.id: span for span in trace.spans if span.kind in ("tool", "handoff")}

    def same_name(request: ToolRequest, span: Span) -> bool:
        return span.kind == "tool" and is_named(trace, "tool", span.name, request.name)

    def renamed(request: ToolRequest, span: Span) -> bool:
        # A handoff's span has its receiver's name, and a framework may correct a misspelt tool.
        if request.is_handoff:
            return span.kind == "handoff" and span.start >= request.model.start
        return span.start >= request.model.start and not is_known_tool(trace, request.name)

    def pair(request: ToolRequest, fits: Callable[[ToolRequest, Span], bool], near: bool) -> bool:
        model = request.model
        around = trace.children(model) + trace.children(trace.parent_of(model))
        candidates = (span for span in around if span.id in spare) if near else spare.values()
        legible = (span for span in candidates if span.input is not None or not request.arguments)
        span = next((span for span in legible if fits(request, span)), None)
        return span is not None and bool(spare.pop(span.id))

    left = list(reversed(requests))  # Latest first, since a span cannot precede its request.
    for fits, near in ((same_name, True), (same_name, False), (renamed, True)):
        left = [request for request in left if not pair(request, fits, near)]
    return left[::-1]


def unaccounted_blind_spots(
    trace: Trace, requests: Iterable[ToolRequest], was_answered: Callable[[ToolRequest], bool]
) -> Iterator[BlindSpot]:
    """Yield a blind spot for each request that no span accounts for.

    Frameworks get a plan or a structured answer by offering the model a made-up tool. Such a call
    is left out: the crew has no tool of that name, and no result is ever sent back for it.
    """
    for request in requests:
        hides: tuple[Aspect, ...]
        if request.is_handoff:
            hides, tool = AGENTS_WORK, None
        elif request.id is None or is_known_tool(trace, request.name):
            hides, tool = ("tools",), request.name
        elif was_answered(request):
            hides, tool = AGENTS_WORK, None  # It may be an agent that is used as a tool.
        else:
            continue
        asker = f"{request.model.agent}'s model" if request.model.agent else "A model"
        yield BlindSpot(
            cause="unaccounted_call",
            hides=hides,
            reason=f"{asker} asked for `{request.name}`, and nothing shows whether it ran.",
            span=request.model.id,
            tool=tool,
        )


def is_known_tool(trace: Trace, name: str) -> bool:
    return any(member.kind == "tool" and member.answers_to(name) for member in trace.members)


def unreported_agent(place: Span) -> BlindSpot:
    """Describe a span in which a model answered, though only an agent would call one there."""
    return BlindSpot(
        cause="unreported_agent",
        hides=AGENTS_WORK,
        reason=f"A model was called in a {place.kind}, and no agent was seen to call it.",
        span=place.id,
    )


def _work_without_an_agent(trace: Trace) -> Iterator[BlindSpot]:
    """A step or a tool may call a model by itself, but these spans do so only through agents."""
    for span in trace.spans:
        if span.kind in ("crew", "flow", "task", "handoff"):
            inside = trace.children(span)
            if any(map(_generated, inside)) and not any(s.kind in _WORKERS for s in inside):
                yield unreported_agent(span)


def _agents_without_a_span(trace: Trace) -> Iterator[BlindSpot]:
    """Find the agents that made a call or were handed work, and whose own span is missing."""
    # The user can receive a handoff too. A remote agent already has a blind spot of its own.
    known = {"user", *(name_key(spot.agent or "") for spot in trace.blind_spots)}
    known |= {name_key(span.name) for span in trace.spans if span.kind in _WORKERS}
    explained = {spot.span for spot in trace.blind_spots}
    for span in trace.spans:
        caller = span.agent if span.kind in ("tool", "handoff") or _generated(span) else None
        is_delivered = span.kind == "handoff" and span.runs and span.id not in explained
        for name in filter(None, (caller, span.name if is_delivered else None)):
            if name_key(name) not in known:
                known.add(name_key(name))
                reason = f"{name} took part in the trial, and its own work was not recorded."
                yield BlindSpot(cause="unreported_agent", hides=AGENTS_WORK, reason=reason)


def _generated(span: Span) -> bool:
    """Return whether a span is a model call that produced text, as an embedding does not."""
    return span.kind == "model" and bool(span.output or (span.usage and span.usage.output_tokens))


def _reply(call: Span) -> Message:
    """A model span's output is text, a list of tool calls, or a whole message."""
    if isinstance(call.output, list):
        return merge_reply(read_messages([{"tool_calls": call.output}]))
    return merge_reply(
        read_messages(call.output if isinstance(call.output, str) else [call.output])
    )
