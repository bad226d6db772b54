"""Works out agents' turns, model calls and handoffs for frameworks that have no events for them.

An adapter reports which agent took up the work, and what each model was asked and replied. A tool
call or handoff is recorded as rejected when a model asks for it. That status changes only when the
tool's function, or the receiving agent, is seen to run.
"""

from __future__ import annotations

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..trace import Kind, Status
from ..trace.messages import Message
from ..trace.names import name_key
from .jsonable import to_jsonable
from .recorder import OpenSpan, SpanRecorder
from .tools import NOT_RUN, ToolTracker, keeping_request, not_run_reason

_TRANSFER = "transfer_to_"


@dataclass(frozen=True)
class HandoffReceiver:
    """The agent that receives the work when a model calls a handoff tool."""

    name: str
    final: bool
    """True when the receiver takes over. An agent that is used as a tool replies instead."""


@dataclass
class _AgentTurn:
    """One period in which an agent has the work, or one run of a team."""

    handoffs: list[OpenSpan] = field(default_factory=list)
    """The handoffs that brought the work to this agent."""
    instructions: Sequence[str] = ()
    has_asked: bool = False


class HandoffTracker:
    """Records agents' turns and model calls, and infers the handoffs between the agents."""

    def __init__(self, recorder: SpanRecorder, tools: ToolTracker) -> None:
        self._recorder, self._tools = recorder, tools
        self._turns: dict[OpenSpan, _AgentTurn] = {}
        self._said: dict[str, set[str]] = defaultdict(set)

    # Agents' turns

    def begin(
        self,
        kind: Kind,
        name: str,
        given: Any,
        *,
        senders: Sequence[OpenSpan] = (),
        called_as: str | None = None,
        instructions: Sequence[str] = (),
    ) -> OpenSpan:
        """Open the span of an agent, team or step, and record the handoffs that led to it.

        `senders` are the agents that passed control to it. `called_as` is the name by which it is
        called when it is used as a tool. `instructions` are its fixed system messages, which do not
        count as text that a handoff carried.
        """
        given = to_jsonable(given)
        handoffs = [self._transfer(s, name, given) for s in senders if s.name != name]
        if called_as and not senders and (handoff := self._delegation(called_as, given)):
            handoffs.append(handoff)
            self._recorder.enter(handoff)
        own = {"agent": name} if kind == "agent" else {}
        span = self._recorder.open(kind, name=name, input=given, **own)
        self._turns[span] = _AgentTurn(handoffs, instructions)
        return span

    def finish(
        self, span: OpenSpan, output: Any = None, error: BaseException | None = None
    ) -> None:
        """Close a span and its handoffs. An agent's output defaults to its model's last reply."""
        if not span.is_open:
            return
        status, why = status_and_error(error)
        output = span.fields.get("output") if output is None else output
        self._recorder.close(span, status, output=output, error=why)
        for handoff in self._turns.pop(span).handoffs:
            self._recorder.update(handoff, status=status, error=why)
            self._recorder.close(handoff, status, output=output)

    def note_payload(self, agent: OpenSpan, payload: Any) -> None:
        """Record, for bans to read, all the data that came with the handoffs to this agent."""
        for handoff in self._turns[agent].handoffs:
            self._recorder.update(handoff, also_sent=[payload])

    def suspend(self, span: OpenSpan) -> None:
        """Leave a span unfinished because the run has paused, so that `resume` can continue it."""
        self._recorder.close(span, "unfinished")
        for handoff in self._turns[span].handoffs:
            handoff.is_open = False

    def resume(self, span: OpenSpan) -> OpenSpan:
        """Enter a suspended span again, with the handoff that it is still working on."""
        for handoff in self._turns[span].handoffs:
            handoff.is_open = not handoff.final
        self._recorder.update(span, end=None)
        self._recorder.enter(span)
        return span

    def _transfer(self, sender: OpenSpan, name: str, given: Any) -> OpenSpan:
        waiting = self._tools.waiting(sender, "handoff")
        asked = (span for span in waiting if name_key(span.name) == name_key(name))
        role = None if sender.kind == "flow" else sender.name  # A graph may choose its first node.
        handoff = next(asked, None) or self._recorder.add("handoff", within=sender, agent=role)
        self._tools.withdraw(handoff)
        delivered = {"status": "unfinished", "error": None, "end": self._recorder.now()}
        self._recorder.update(handoff, name=name, input=given, runs=1, final=True, **delivered)
        return handoff

    def _delegation(self, name: str, given: Any) -> OpenSpan | None:
        here = self._recorder.current
        if here and here.kind == "tool":  # One of the user's own tools has started an agent.
            sender = here.fields["agent"]
            return self._recorder.add("handoff", name=name, agent=sender, input=given, runs=1)
        for span in list(self._tools.requests):
            from_here = span.parent and here in (span.parent, span.parent.parent)
            if from_here and span.kind == "handoff" and span.name == name and not span.final:
                self._tools.withdraw(span)
                # The project's own code may build the receiver's input from only some arguments.
                sent = keeping_request(span, {"input": given}) if isinstance(given, str) else {}
                self._recorder.update(span, status="unfinished", error=None, runs=1, **sent)
                return span
        return None

    # Model calls, and the tool calls that models ask for

    def model_called(
        self, model: str, messages: list[Message], tools: Sequence[str] = ()
    ) -> OpenSpan:
        """Open the span of a model call, given its messages and the names of the tools offered."""
        self._read_refusals(messages)
        agents = list(self._agents_here())
        for agent in agents:
            if not self._turns[agent].has_asked:
                self._record_first_prompt(agent, messages)
        if agents:
            system = [m["content"] for m in messages if m["role"] == "system"]
            for aspect, value in {"prompt": system, "tools": sorted(tools), "model": model}.items():
                self._recorder.fingerprint(f"{agents[0].name}'s {aspect}", value)
        return self._recorder.open("model", name=model, input=messages)

    def model_replied(
        self,
        span: OpenSpan,
        reply: Message,
        tokens: tuple[int, int],
        receivers: Mapping[str, HandoffReceiver] | None = None,
    ) -> None:
        """Close a model call's span, and record the tool calls and handoffs in its reply.

        `receivers` maps the name of each handoff tool to the agent that it leads to.
        """
        calls, text = reply.get("tool_calls") or [], reply["content"]
        usage = {"calls": 1, "input_tokens": tokens[0], "output_tokens": tokens[1]}
        self._recorder.close(span, output=reply if calls else text, usage=usage)
        with self._recorder.at(span.parent):
            for agent in self._agents_here():
                self._said[agent.name].update(_lines(reply))
                if text:
                    self._recorder.update(agent, output=text)
            for call in calls:
                self._request(call, receivers or {})

    def model_failed(self, span: OpenSpan, error: BaseException) -> None:
        """Close the span of a model call that raised an error."""
        status, why = status_and_error(error)
        self._recorder.close(span, status, error=why)

    def _request(self, call: Mapping[str, Any], receivers: Mapping[str, HandoffReceiver]) -> None:
        name, arguments = call["name"], call["arguments"]
        receiver = receivers.get(name)
        if not receiver and name.startswith(_TRANSFER) and not self._tools.knows(name):
            receiver = HandoffReceiver(name.removeprefix(_TRANSFER), final=True)
        fields: dict[str, Any] = {"name": name, "input": arguments}
        if receiver:
            values = arguments.values() if isinstance(arguments, dict) else [arguments]
            fields = {"name": receiver.name, "input": "\n\n".join(map(str, values))}
            fields |= {"final": receiver.final, "offered": [r.name for r in receivers.values()]}
        kind: Kind = "handoff" if receiver else "tool"
        self._tools.request(kind, call["id"], error=not_run_reason(arguments), **fields)

    def _read_refusals(self, messages: list[Message]) -> None:
        """Read from the results that a model is sent why a call never ran, or a reply was lost."""
        results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
        for span in list(self._tools.requests):
            if span.key in results:
                self._tools.withdraw(span)
                self._recorder.update(span, status="rejected", error=results[span.key] or NOT_RUN)
        for span in self._recorder.spans:
            is_answered = span.kind == "handoff" and not span.final and span.fields.get("output")
            if is_answered and results.get(span.key) == "":
                self._recorder.update(span, output="")

    def _agents_here(self) -> Iterator[OpenSpan]:
        """Yield the agents that this code works for, including the node around a subgraph."""
        for span in self._recorder.enclosing():
            if span not in self._turns or span.kind == "crew":
                return
            if span.kind == "agent":
                yield span

    def _record_first_prompt(self, agent: OpenSpan, messages: list[Message]) -> None:
        """Record what a handoff carried, which is what the receiver's model is first shown."""
        turn = self._turns[agent]
        turn.has_asked = True
        ordered = sorted(messages, key=lambda message: message["role"] == "system")
        shown = "\n\n".join(
            line
            for message in ordered
            for line in _lines(message)
            if line not in turn.instructions
            # The Agents SDK answers a transfer with the receiver's name, which carries no fact.
            and line != json.dumps({"assistant": agent.name})
            and not (message["role"] == "assistant" and line in self._said[agent.name])
        )
        for span in (agent, *(handoff for handoff in turn.handoffs if handoff.final)):
            self._recorder.update(span, input=shown)


def status_and_error(error: BaseException | None) -> tuple[Status, str | None]:
    """Return the span status and error text for a call that ended with this error, or none."""
    if error is None:
        return "ok", None
    if isinstance(error, asyncio.CancelledError):
        return "unfinished", None
    return "failed", f"{type(error).__name__}: {error}"


def _lines(message: Message) -> list[str]:
    given = (call["arguments"] for call in message.get("tool_calls") or ())
    lines = [
        message["content"],
        *(json.dumps(to_jsonable(a), ensure_ascii=False) for a in given if a),
    ]
    return list(filter(None, lines))
