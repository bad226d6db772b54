"""Compares a trace with the gateway's record of the trial, to find what the framework left out."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from evaluator.gateway import ModelExchange
from evaluator.text import listing
from evaluator.trace import Aspect, BlindSpot, Span, Trace
from evaluator.trace.messages import merge_reply
from evaluator.trace.reconciliation import (
    AGENTS_WORK,
    ToolRequest,
    find_blind_spots,
    is_known_tool,
    result_of,
    tool_requests,
    unaccounted,
    unaccounted_blind_spots,
    unreported_agent,
)
from evaluator.trial.own_tools import own_tool_span
from evaluator.trial.traffic import reply_message, request_body, request_messages
from evaluator.worker.protocol import NO_SPAN

_UNTRACED_PROCESS = BlindSpot(
    cause="child_process",
    hides=AGENTS_WORK,
    reason="A model was called from a process, or through a client, that could not be traced.",
)


def with_blind_spots(trace: Trace, exchanges: Mapping[int, list[ModelExchange]]) -> Trace:
    """Complete a trace from the gateway's record where that is possible, and mark where it is not.

    `exchanges` is keyed by the id of the model span.
    """
    # With no framework, the trace was read from the gateway's record in the first place.
    if not trace.find("function"):
        trace = _GatewayRecord(trace, exchanges).reconciled()
    # The spans say who was still working, where the worker knows only that some thread was.
    running = list(_left_running(trace))
    others = [s for s in find_blind_spots(trace) if not (running and s.cause == "still_running")]
    return dataclasses.replace(trace, blind_spots=(*others, *running))


def _left_running(trace: Trace) -> Iterator[BlindSpot]:
    """Find work that went on, in a thread or a process, after the entry point had returned."""
    running = {s.id: s for s in trace.spans if s.status == "unfinished" and s.end is None}

    def is_at_work(span: Span) -> bool:
        # An open crew or graph is not enough: its caller may only have stopped reading a stream.
        if span.kind == "model":
            return span.parent in running
        return span.kind in ("task", "step") or (span.kind == "tool" and span.runs > 0)

    if trace.ending == "finished" and (span := next(filter(is_at_work, running.values()), None)):
        reason = f"The entry point returned while {span.agent or 'the crew'} was still working."
        hides: tuple[Aspect, ...] = (*AGENTS_WORK, "usage", "requests")
        yield BlindSpot(cause="still_running", hides=hides, reason=reason)


def with_pauses(trace: Trace, waiting_for: Sequence[str]) -> Trace:
    """Mark a trial as paused if its entry point returned while a run still waited for a person."""
    if not waiting_for or trace.ending != "finished":
        return trace
    reason = f"It paused for {listing(dict.fromkeys(waiting_for), most=3)}, and was not resumed."
    spot = BlindSpot(cause="paused", hides=get_args(Aspect), reason=reason)
    spots = (*trace.blind_spots, spot)
    return dataclasses.replace(trace, ending="paused", reason=reason, blind_spots=spots)


class _GatewayRecord:
    """What the gateway saw of each model call that a model answered with text or tool calls."""

    def __init__(self, trace: Trace, exchanges: Mapping[int, list[ModelExchange]]) -> None:
        self._trace = trace
        answered = {
            n: [e for e in made if e.generates and e.usage] for n, made in exchanges.items()
        }
        # One call can be several requests, as when a model class runs its own loop of tool calls.
        self._exchanges = {n: made for n, made in answered.items() if made}
        self._calls = [call for call in trace.model_calls if call.id in self._exchanges]
        self._replies = {
            n: merge_reply(list(map(reply_message, made))) for n, made in self._exchanges.items()
        }
        self._reporting_agents = {call.agent for call in trace.model_calls if _is_reported(call)}

    def reconciled(self) -> Trace:
        trace = self._trace
        requests = [r for call in self._calls for r in tool_requests(call, self._replies[call.id])]
        missing = unaccounted(trace, requests)
        own = [request for request in missing if self._ran_in_own_loop(request)]
        unknown = [each for each in missing if each not in own and not self._was_set_aside(each)]
        numbers = itertools.count(max((span.id for span in trace.spans), default=0) + 1)
        spans = (*map(self._filled, trace.spans), *map(self._tool_span, own, numbers))
        spots = (
            *trace.blind_spots,
            *self._calls_of_no_agent(),
            *unaccounted_blind_spots(trace, unknown, lambda each: self._result(each) is not None),
        )
        return dataclasses.replace(trace, spans=spans, blind_spots=spots)

    def _calls_of_no_agent(self) -> Iterator[BlindSpot]:
        for call in (call for call in self._calls if not _is_reported(call)):
            label, place = self._exchanges[call.id][-1].span, self._trace.parent_of(call)
            if label != NO_SPAN and place is None:
                yield _UNTRACED_PROCESS
            elif place and self._holds_only_agents(place):
                yield unreported_agent(place)

    def _holds_only_agents(self, span: Span) -> bool:
        """Return whether a span is a team or a graph, in which no code but an agent's runs.

        A crew that has tasks does not count, since the user's callbacks run directly inside it.
        """
        has_tasks = any(child.kind == "task" for child in self._trace.children(span))
        return span.kind in ("crew", "flow") and not has_tasks

    def _ran_in_own_loop(self, request: ToolRequest) -> bool:
        """Return whether the project's own code ran this call, and sent the model its result."""
        place = self._trace.parent_of(request.model)
        by_framework = _is_reported(request.model) and place is not None and place.kind == "agent"
        if by_framework or request.is_handoff or is_known_tool(self._trace, request.name):
            return False
        return request.id is not None and self._result(request) is not None

    def _was_set_aside(self, request: ToolRequest) -> bool:
        """Return whether a framework that reported this reply may rightly have ignored the call.

        It drops a call to a tool of its own making, and any text after its stop word. If it kept
        the call in the reply, `find_blind_spots` still asks for a span.
        """
        is_real = request.is_handoff or is_known_tool(self._trace, request.name)
        return _is_reported(request.model) and not (is_real and request.id)

    def _result(self, request: ToolRequest) -> str | None:
        """Return the result that a later request gave the model for this call, if one did."""
        first = self._exchanges[request.model.id][0]
        if _forces_one_tool(first):
            return None
        made = itertools.chain.from_iterable(self._exchanges.values())
        later = [each for each in made if each.started > first.started]
        for exchange in sorted(later, key=lambda each: each.started):
            if (result := result_of(request, request_messages(exchange))) is not None:
                return result
            # Some providers reuse ids, and any result after this one would be the newer call's.
            if any(call["id"] == request.id for call in reply_message(exchange)["tool_calls"]):
                break
        return None

    def _filled(self, span: Span) -> Span:
        """Give a call that only the gateway saw its messages and its reply.

        If the framework reports an agent's calls, any other call in that agent's span is a tool's,
        the framework's own or a second client's. Its messages go where only bans read them, so that
        `receives` gives the agent no credit for it.
        """
        if span.id not in self._exchanges or _is_reported(span):
            return span
        sent = request_messages(self._exchanges[span.id][-1])
        if span.agent and span.agent in self._reporting_agents:
            is_own = (place := self._trace.parent_of(span)) and place.kind == "agent"
            texts = (message["content"] for message in sent if is_own)
            return dataclasses.replace(span, also_sent=(*span.also_sent, *texts))
        reply = self._replies[span.id]
        output = reply if reply["tool_calls"] else reply["content"] or None
        return dataclasses.replace(span, input=sent, output=output)

    def _tool_span(self, request: ToolRequest, number: int) -> Span:
        result = self._result(request)
        return own_tool_span(number, request.model, request.name, request.arguments, result)


def _forces_one_tool(exchange: ModelExchange) -> bool:
    """Return whether a request names the tool to call, as one for a structured answer does.

    What is sent back for such a call is a complaint about its arguments, and not a result.
    """
    choice = request_body(exchange).get("tool_choice")
    return isinstance(choice, dict) and bool(choice.keys() & {"function", "name"})


def _is_reported(call: Span) -> bool:
    """Return whether the framework reported a model call. Otherwise only the gateway saw it."""
    return call.input is not None
