"""Traces CrewAI's tool calls and handoffs, from the model's request to their end.

CrewAI's events say what was asked for, not what ran. A cache hit, an unknown coworker and a real
call all look alike, and some refusals have no event at all. So a span is recorded as rejected when
the model asks for it, and that changes only when the tool's body or the receiving agent is seen to
run.
"""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable
from typing import Any

from ....trace import Kind, Status
from ....trace.names import name_key
from ...jsonable import to_jsonable
from ...recorder import OpenSpan, SpanRecorder
from ...tools import NOT_RUN, ToolTracker, keeping_request, not_run_reason
from .requests import ANSWER_TOOLS, native_requests, parse_arguments, text_requests
from .tools import HANDOFF_TOOL, ToolBodyWatcher

_HANDOFFS = {name_key("Delegate work to coworker"), name_key("Ask question to coworker")}


class ToolCallListener:
    """Turns CrewAI's tool events and its models' replies into tool and handoff spans."""

    def __init__(self, recorder: SpanRecorder, tools: ToolTracker, bodies: ToolBodyWatcher) -> None:
        self._recorder, self._tools, self._bodies = recorder, tools, bodies

    def install(self) -> None:
        """Wrap the private method through which both delegation tools reach a coworker.

        Every supported version needs this, because none has an event for a delegation:
        https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/tools/agent_tools/base_agent_tools.py
        """
        handoff = pkgutil.resolve_name(HANDOFF_TOOL)
        handoff._execute = self._delivering(handoff._execute)

    # What was asked for

    def expect(self, agent: OpenSpan, reply: Any, *, native: bool, reads_text: bool) -> None:
        """Record the calls in a model's reply, none of which has run yet."""
        self.give_up(agent)
        text = reply if isinstance(reply, str) else ""
        for request in (*native_requests(reply if native else None), *text_requests(text)):
            kind, key, fields = self._describe(request.name, request.arguments)
            # When the agent uses native tool calling, CrewAI never runs an action written as text.
            if request.claimed or (text and not reads_text):
                fields |= {"status": "claimed", "error": "it was only written as text"}
            self._tools.request(kind, key, **{"error": not_run_reason(request.arguments), **fields})

    def give_up(self, agent: OpenSpan) -> None:
        """Stop waiting for an agent's earlier requests, which can no longer run."""
        for request in self._tools.waiting(agent):
            self._tools.withdraw(request)

    def on_tool_usage_started(self, _: Any, event: Any) -> None:
        if event.tool_name in ANSWER_TOOLS and not self._tools.knows(event.tool_name):
            return
        kind, key, fields = self._describe(
            event.tool_name, parse_arguments(to_jsonable(event.tool_args))
        )
        self.settle_abandoned()
        alike = [s for s in self._tools.waiting(self._recorder.nearest("agent")) if s.key == key]
        alike.sort(key=lambda span: not fields.items() <= span.fields.items())
        if span := self._tools.take(alike, **fields):
            self._recorder.enter(span)
        else:
            span = self._recorder.open(kind, key, **fields)
        # A stub cannot replace such a function. Leaving it undeclared gets that stub reported.
        if _is_available_function(span) and not self._tools.stub_for((span.name,)):
            self._tools.declare(span.name)

    def _describe(self, name: str, arguments: Any) -> tuple[Kind, str, dict[str, Any]]:
        name = self._bodies.own_name(name)
        if name_key(name) not in _HANDOFFS:
            return "tool", name_key(name), {"name": name, "input": arguments}
        if not isinstance(arguments, dict):
            return "handoff", name_key(name), {"name": "", "input": str(arguments)}
        return "handoff", name_key(name), _handoff_fields(arguments)

    def _announced(self) -> OpenSpan | None:
        """Return the call that CrewAI has announced here, unless its body is already running."""
        span = self._recorder.current
        return span if span and span.kind in ("tool", "handoff") and not span.in_body else None

    def _delivering(self, execute: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(execute)
        def delivering(tool: Any, *args: Any, **kwargs: Any) -> Any:
            if not (span := self._announced()):
                return execute(tool, *args, **kwargs)
            with self._recorder.reporting_faults():
                if span.kind == "tool":  # CrewAI accepts a tool name that is nearly right.
                    span.kind, span.key, fields = self._describe(tool.name, span.fields["input"])
                    self._recorder.update(span, kind=span.kind, **fields)
                # A hook may have changed the receiver or the text since the call was announced.
                given = dict(zip(("coworker", "task", "context"), args, strict=False)) | kwargs
                sent = keeping_request(span, _handoff_fields(given))
                offered = [agent.role.strip() for agent in tool.agents]
                self._recorder.update(span, offered=offered, **sent)
            span.in_body = True
            try:
                return execute(tool, *args, **kwargs)
            finally:
                span.in_body = False

        return delivering

    # How it ended

    def on_tool_usage_finished(self, _: Any, event: Any) -> None:
        self._finish(event.tool_name, output=event.output, from_cache=event.from_cache)

    def on_tool_usage_error(self, _: Any, event: Any) -> None:
        self._finish(event.tool_name, error=str(event.error))

    def _finish(self, name: str, **outcome: Any) -> None:
        """Close the current call. CrewAI may announce a failure as an error, then as finished."""
        key = name_key(self._bodies.own_name(name))
        if (span := self._announced()) and key in (span.key, name_key(span.name)):
            self.settle(span, **outcome)

    def settle_abandoned(self) -> None:
        """Close a call that was left open. Older versions retry a failed call without any event."""
        if span := self._announced():
            self.settle(span)

    def settle(
        self,
        span: OpenSpan,
        *,
        output: Any = None,
        error: str | None = None,
        from_cache: bool = False,
    ) -> None:
        """Close a call or handoff, with a status that depends on what was seen to run."""
        status: Status
        if span.runs and span.kind == "handoff":
            receiver = [inner for inner in self._recorder.spans if inner.parent is span]
            ended = next(inner for inner in reversed(receiver) if inner.kind == "agent").fields
            status, error = "ok" if ended.get("status") == "ok" else "failed", ended.get("error")
        elif span.runs and error and span.fields.get("status") == "ok":
            status = "failed"  # The body returned, and CrewAI could not use its result.
        elif span.runs:
            status, error = span.fields.get("status", "unfinished"), span.fields.get("error")
        elif _is_available_function(span):
            status = "ok" if error is None else "failed"
            self._recorder.update(span, runs=1)
        elif error is None and (from_cache or self._repeats(span, to_jsonable(output))):
            status = "cached"
        else:
            status, error = "rejected", error or str(output or NOT_RUN)
        self._recorder.close(span, status, output=output, error=error)

    def _repeats(self, span: OpenSpan, output: Any) -> bool:
        """Detect a cache hit by its repeated output, since native calls never set `from_cache`."""
        return any(
            earlier.key == span.key and earlier.runs and earlier.fields.get("output") == output
            for earlier in self._recorder.spans
        )


def _handoff_fields(arguments: dict[str, Any]) -> dict[str, Any]:
    """Read the receiver and the text from the arguments of a delegation."""
    receiver = next(filter(None, map(arguments.get, ("coworker", "co_worker", "agent_name"))), "")
    parts = (arguments.get(part) for part in ("task", "question", "context"))
    sent = "\n\n".join(str(part) for part in parts if part)
    return {"name": " ".join(str(receiver).split()), "input": sent}


def _is_available_function(span: OpenSpan) -> bool:
    """Return whether the span is a call to one of the `available_functions` of `LLM.call`.

    CrewAI runs those plain functions itself, and announces only the ones that it does run.
    """
    return bool(span.parent and span.parent.kind == "model")
