"""Agents, their model calls and the handoffs between them, for frameworks with no such events.

An adapter says who took up the work and what each model was asked and replied. A call or handoff
starts, as rejected, when a model asks for it; only a body or a receiver that runs makes it better.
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
from .tools import NOT_RUN, ToolTracker, not_run_reason

_TRANSFER = "transfer_to_"


@dataclass(frozen=True)
class HandoffReceiver:
    """The agent that a tool stands for."""

    name: str
    final: bool
    """It takes over, where an agent that is used as a tool replies to its caller."""


@dataclass
class _AgentTurn:
    """An agent's one turn at the work, or one run of a team."""

    handoffs: list[OpenSpan] = field(default_factory=list)
    """Those that brought the work here."""
    instructions: Sequence[str] = ()
    has_asked: bool = False


class HandoffTracker:
    def __init__(self, recorder: SpanRecorder, tools: ToolTracker) -> None:
        self._recorder, self._tools = recorder, tools
        self._turns: dict[OpenSpan, _AgentTurn] = {}
        self._said: dict[str, set[str]] = defaultdict(set)

    # Who has the work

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
        """Open a span. `senders` passed control to it; `called_as` is its name as a tool's agent.

        `instructions` are its fixed system messages, which no handoff gets credit for.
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
        """With no output, an agent's is the last thing that its model said."""
        if not span.is_open:
            return
        status, why = status_and_error(error)
        output = span.fields.get("output") if output is None else output
        self._recorder.close(span, status, output=output, error=why)
        for handoff in self._turns.pop(span).handoffs:
            self._recorder.update(handoff, status=status, error=why)
            self._recorder.close(handoff, status, output=output)

    def _transfer(self, sender: OpenSpan, name: str, given: Any) -> OpenSpan:
        waiting = self._tools.waiting(sender, "handoff")
        asked = (span for span in waiting if name_key(span.name) == name_key(name))
        handoff = next(asked, None) or self._recorder.add(
            "handoff", within=sender, agent=sender.name
        )
        self._tools.withdraw(handoff)
        delivered = {"status": "unfinished", "error": None, "end": self._recorder.now()}
        self._recorder.update(handoff, name=name, input=given, runs=1, final=True, **delivered)
        return handoff

    def _delegation(self, name: str, given: Any) -> OpenSpan | None:
        here = self._recorder.current
        if here and here.kind == "tool":  # The user's own tool, whose body starts an agent.
            sender = here.fields["agent"]
            return self._recorder.add("handoff", name=name, agent=sender, input=given, runs=1)
        for span in list(self._tools.requests):
            from_here = span.parent and here in (span.parent, span.parent.parent)
            if from_here and span.kind == "handoff" and span.name == name and not span.final:
                self._tools.withdraw(span)
                self._recorder.update(span, status="unfinished", error=None, runs=1)
                return span
        return None

    # What models are asked, and what they ask for

    def model_called(
        self, model: str, messages: list[Message], tools: Sequence[str] = ()
    ) -> OpenSpan:
        self._read_refusals(messages)
        agents = list(self._agents_here())
        for agent in agents:
            if not self._turns[agent].has_asked:
                self._first_sight(agent, messages)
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
        """`receivers` are by the name of the tool that the model would call."""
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
        """The result that a model is given for a call that never ran says why it did not."""
        results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
        for span in list(self._tools.requests):
            if span.key in results:
                self._tools.withdraw(span)
                self._recorder.update(span, error=results[span.key] or NOT_RUN)

    def _agents_here(self) -> Iterator[OpenSpan]:
        """A subgraph's node works for the node that the subgraph is."""
        for span in self._recorder.enclosing():
            if span not in self._turns or span.kind == "crew":
                return
            if span.kind == "agent":
                yield span

    def _first_sight(self, agent: OpenSpan, messages: list[Message]) -> None:
        """A transfer carries what the receiver's model is shown, after every filter."""
        stint = self._turns[agent]
        stint.has_asked = True
        ordered = sorted(messages, key=lambda message: message["role"] == "system")
        shown = "\n\n".join(
            line
            for message in ordered
            for line in _lines(message)
            if line not in stint.instructions
            and not (message["role"] == "assistant" and line in self._said[agent.name])
        )
        for span in (agent, *(handoff for handoff in stint.handoffs if handoff.final)):
            self._recorder.update(span, input=shown)


def status_and_error(error: BaseException | None) -> tuple[Status, str | None]:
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
