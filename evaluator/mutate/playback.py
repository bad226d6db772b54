"""Collects the model replies of a passing trial, and plays them back to the crew in order."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from evaluator.gateway import ModelExchange
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.project.frameworks import TEXT_PROTOCOL_MARKERS
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key


@dataclass(frozen=True, kw_only=True, eq=False)
class PlaybackReply:
    """One model reply to play back, and the agent that should receive it."""

    agent: str | None
    reply: ProviderReply
    generates: bool = True
    """False for a reply that is not a completion, such as an embedding."""
    span: Span | None = None
    """The model call that this reply answered in the passing trial."""
    repeat: bool = False
    """Whether it is part of a planted loop, which ends when the agent runs out of turns."""

    @property
    def makes_calls(self) -> bool:
        said = self.span and self.span.output
        return isinstance(said, dict) and bool(said.get("tool_calls"))


def replies_of(trace: Trace, exchanges: Iterable[ModelExchange]) -> list[PlaybackReply]:
    """Pair each model reply in a trial with the agent and the call that it answered."""
    spans: dict[int | None, Span] = {span.id: span for span in trace.spans}
    return [
        PlaybackReply(
            agent=span.agent if (span := spans.get(exchange.span)) else None,
            reply=exchange.reply,
            generates=exchange.generates,
            span=span,
        )
        for exchange in exchanges
        if exchange.reply and (exchange.usage or exchange.refusal)
    ]


class FaultDoesNotApply(Exception):
    """A fault cannot be planted in this trial. The message says why."""


@dataclass(frozen=True)
class PassingTrial:
    """A trial that passed, with its model replies. Faults are made by editing those replies."""

    trace: Trace
    takes: list[PlaybackReply]

    def index_of_request(self, span: Span) -> int:
        """Return the index of the reply that asked for a tool call or a handoff."""
        for place, take in reversed(list(enumerate(self.takes))):
            call = take.span
            if call and take.generates and call.parent == span.parent and call.id < span.id:
                return place
        raise FaultDoesNotApply("The crew's code does this, and no model asked for it.")

    def is_handoff_tool(self, call: Span) -> bool:
        """Whether a tool, such as `transfer_to_billing`, only performs a handoff.

        Such a tool gets the handoff's faults, and none of its own.
        """
        moves = (s for s in self.trace.handoffs if s.final and s.parent == call.parent)
        tool = name_key(call.name)
        return call.output is None and any(tool.endswith(name_key(s.name)) for s in moves)

    def within(self, *spans: Span) -> list[PlaybackReply]:
        """Return the replies to the model calls that were made inside these spans."""
        inner = {each.id for span in spans for each in (span, *self.trace.descendants(span))}
        return [take for take in self.takes if take.span and take.span.id in inner]

    def step(self, span: Span) -> list[PlaybackReply]:
        """Return the reply that asked for a span, and the replies inside all it asked for."""
        index_of_request = self.takes[self.index_of_request(span)]
        assert index_of_request.span
        asked = []
        for later in self.trace.spans:
            if later.parent == span.parent and later.id > index_of_request.span.id:
                if later.kind == "model":
                    break
                asked.append(later)
        return [index_of_request, *self.within(*asked)]

    def without(self, takes: Sequence[PlaybackReply]) -> list[PlaybackReply]:
        """Return all the replies except these."""
        return [take for take in self.takes if take not in takes]

    def editing(
        self, place: int, edit: Callable[[ProviderReply], ProviderReply]
    ) -> list[PlaybackReply]:
        """Return all the replies, with the one at this index edited."""
        take = self.takes[place]
        edited = replace(take, reply=edit(take.reply))
        return [edited if each is take else each for each in self.takes]


class ReplyPlayback:
    """Answers each agent's model calls with its replies, in order.

    A fault changes the requests that follow it, so requests are not compared with recorded ones.
    """

    def __init__(self, takes: Sequence[PlaybackReply]) -> None:
        self._waiting: dict[tuple[str, bool], deque[PlaybackReply]] = defaultdict(deque)
        for take in takes:
            self._waiting[name_key(take.agent or ""), take.generates].append(take)
        self.unanswered: str | None = None
        """The first agent that made a model call after its replies had run out."""

    def __call__(self, call: ProviderRequest, agent: str | None) -> ProviderReply:
        waiting = self._waiting[name_key(agent or ""), call.generates]
        out_of_turns = any(
            phrases.out_of_turns.encode() in call.body for phrases in TEXT_PROTOCOL_MARKERS
        )
        while waiting and waiting[0].repeat and out_of_turns:
            waiting.popleft()
        if waiting:
            return waiting.popleft().reply
        self.unanswered = self.unanswered or agent or "The crew"
        return ProviderReply.refusing(400, "The passing trial has no reply to this call.")
