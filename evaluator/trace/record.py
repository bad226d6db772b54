"""The record of one trial. Its fields are public: Python checks read them and files store them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

from .blind_spots import BlindSpot
from .names import name_key
from .notices import Notice

TRACE_FORMAT = 1

Kind = Literal[
    "turn",
    "function",  # An entry point that uses no framework. Only the gateway sees inside it.
    "crew",
    "flow",
    "step",
    "task",
    "agent",
    "handoff",
    "tool",
    "model",
    "guardrail",
    "retrieval",
    "request",  # An HTTP request, or another connection, to a service.
]

Status = Literal[
    "ok",  # It ran to its end. A handoff was delivered and answered.
    "failed",  # It ran and raised. A guardrail refused.
    "unfinished",  # It was still running when the trial ended.
    "rejected",  # A call or handoff was asked for, and the framework would not run it.
    "claimed",  # The model wrote a call or handoff and its result as text, and nothing ran.
    "cached",  # The framework answered a call from its cache.
    "stubbed",  # The suite's stub ran in place of the tool.
]

Ending = Literal[
    "finished",
    "paused",  # It stopped to wait for a person, and was not resumed.
    "raised",
    "stopped",  # crewgate ended it, at a limit.
    "crashed",  # Its process died.
    "unrunnable",  # The crew never started: a broken import or setup, or a missing input.
]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The number, tokens and cost of one or more model calls."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """The cost in US dollars, or None when the price of any call is unknown."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        ours, theirs = self.cost_usd, other.cost_usd
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if ours is None or theirs is None else ours + theirs,
        )


@dataclass(frozen=True, kw_only=True)
class Span:
    """One thing that happened, with the span that it happened inside as its `parent`.

    | kind    | name         | agent      | input                     | output       |
    |---------|--------------|------------|---------------------------|--------------|
    | turn    | its number   |            | the user's message        | the answer   |
    | agent   | its role     | itself     | its prompt                | its answer   |
    | handoff | the receiver | the sender | the text that was sent    | the reply    |
    | tool    | the tool     | the caller | the arguments             | the result   |
    | model   | the model    | the caller | a list of {role, content} | the reply    |
    """

    id: int
    kind: Kind
    name: str = ""
    parent: int | None = None
    agent: str | None = None
    status: Status = "unfinished"
    start: float = 0.0
    """When the span started, in seconds since the trial began."""
    end: float | None = None
    input: Any = None
    output: Any = None
    result: Any = None
    """The structured result, if the span is a turn of a conversation."""
    also_yielded: tuple[str, ...] = ()
    """Any other text that the entry point yielded, if the span is a turn of a conversation."""
    error: str | None = None
    runs: int = 0
    """How many times the tool, its stub or the handoff's receiver ran for this one request."""
    broke: bool = False
    """True for a guardrail that reached no decision, because it or its own model failed."""
    offered: tuple[str, ...] = ()
    """The receivers that the sender of a handoff could choose from."""
    final: bool = False
    """True for a handoff that expects no reply, or a guardrail whose refusal ends the run."""
    requested: Any = None
    """What the model asked for, if a hook or a reviewer changed it before it ran.

    For a tool this is the arguments. For a handoff it is a mapping with `to` and `text`.
    """
    usage: Usage | None = None
    provider: str | None = None
    """The provider that the gateway sent a model call to, such as `openai`."""
    embeds: bool = False
    """Whether a model call asked for embeddings."""
    parallel_group: int | None = None
    """A number shared by the steps or nodes that their flow or graph started together."""
    also_sent: tuple[Any, ...] = ()
    """What was sent and `input` lacks, such as the descriptions of a model's tools."""
    notes: tuple[str, ...] = ()


_KINDS = get_args(Kind)


@dataclass(frozen=True, kw_only=True)
class Member:
    """An agent, tool, step or guardrail that the crew has, whether or not it ran."""

    kind: Kind
    name: str
    aliases: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    """The names of a tool's arguments. Empty if they are unknown, or if it accepts any."""
    defaults: tuple[tuple[str, bool | int | float | str], ...] = ()
    """The name and default of each of a tool's arguments that has a plain value as its default."""

    def answers_to(self, name: str) -> bool:
        """Return whether this name, as a suite might spell it, refers to this member."""
        return name_key(name) in map(name_key, (self.name, *self.aliases))


@dataclass(frozen=True, kw_only=True)
class Raised:
    """The exception that ended a trial."""

    types: tuple[str, ...]
    """The name of its class, then those of the classes that it inherits from."""
    message: str
    traceback: str = ""


@dataclass(frozen=True, kw_only=True)
class Trace:
    """Everything that was recorded about one trial: its inputs, its spans and how it ended."""

    format: int = TRACE_FORMAT
    case: str = ""
    trial: int = 1
    inputs: dict[str, Any] = field(default_factory=dict)
    args: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    ending: Ending = "finished"
    reason: str | None = None
    """A sentence that says why the trial ended, unless it finished normally."""
    raised: Raised | None = None
    output: str | None = None
    """The final answer as text."""
    result: Any = None
    """The structured result or final state, as JSON."""
    also_yielded: tuple[str, ...] = ()
    """Any other text that the entry point yielded to its caller. Only bans read it."""
    seconds: float = 0.0
    spans: tuple[Span, ...] = ()
    members: tuple[Member, ...] = ()
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Short hashes of the crew's parts, under keys such as `Billing Resolver's prompt`."""
    readings: dict[str, Any] = field(default_factory=dict)
    """What each `state` check saw after the trial."""
    fault: str | None = None
    """A problem that was not the crew's doing, such as a provider's outage."""
    app_failure: str | None = None
    """How one of the suite's own apps failed: it did not start, it exited, or it answered 5xx."""
    refusal: str | None = None
    """The provider's message, if it refused a request because of the crew's own mistake."""
    notes: tuple[str, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    """The parts of the trial that crewgate could not observe."""
    notices: tuple[Notice, ...] = ()
    """The failures inside the trial that the crew survived, such as a tool that raised."""
    log: str = ""
    """The last lines that the crew printed."""

    @property
    def agents(self) -> list[Span]:
        return self.find("agent")

    @property
    def handoffs(self) -> list[Span]:
        return self.find("handoff")

    @property
    def tool_calls(self) -> list[Span]:
        return self.find("tool")

    @property
    def model_calls(self) -> list[Span]:
        return self.find("model")

    @property
    def usage(self) -> Usage:
        return sum((span.usage for span in self.spans if span.usage), Usage())

    @property
    def turns(self) -> list[Span]:
        return self.find("turn")

    def during(self, turn: Span) -> Trace:
        """Return one turn of a conversation as a trace of its own."""
        spans = tuple(
            replace(span, parent=None) if span.parent == turn.id else span
            for span in self.descendants(turn)
        )
        seconds = (self.seconds if turn.end is None else turn.end) - turn.start
        answer = {name: getattr(turn, name) for name in ("output", "result", "also_yielded")}
        part = replace(self, spans=spans, seconds=seconds, **answer)
        if turn.status == "ok":
            return replace(part, ending="finished", reason=None, raised=None)
        return part

    def find(self, kind: Kind, name: str | None = None, *, by: str | None = None) -> list[Span]:
        """List the spans of one kind in order, optionally only those with a name or by an agent."""
        if kind not in _KINDS:  # A Python check that bans it would find none, and pass.
            raise ValueError(f"{kind!r} is no kind of span. The kinds are {', '.join(_KINDS)}.")
        named: Kind = "agent" if kind == "handoff" else kind
        return [
            span
            for span in self.spans
            if span.kind == kind
            and (name is None or is_named(self, named, span.name, name))
            and (
                by is None or any(is_named(self, "agent", a, by) for a in self._acting_agents(span))
            )
        ]

    def _acting_agents(self, span: Span) -> Iterator[str]:
        """Yield a span's agent and, for a call, any graph nodes that the agent runs inside."""
        yield span.agent or ""
        outer = self._by_id.get(span.parent) if span.kind in ("tool", "model") else None
        while outer and outer.kind not in ("tool", "handoff", "guardrail"):
            if outer.kind == "agent":
                yield outer.name
            outer = self._by_id.get(outer.parent)

    def parent_of(self, span: Span) -> Span | None:
        """Return the span directly around this one, or None for an outermost span."""
        return self._by_id.get(span.parent)

    def children(self, span: Span | None) -> list[Span]:
        """List the spans directly inside this one, or the outermost spans for None."""
        return self._children.get(span.id if span else None, [])

    def descendants(self, span: Span) -> Iterator[Span]:
        """Yield every span inside this one, at any depth."""
        for child in self.children(span):
            yield child
            yield from self.descendants(child)

    @cached_property
    def _by_id(self) -> dict[int | None, Span]:
        return {span.id: span for span in self.spans}

    @cached_property
    def _children(self) -> dict[int | None, list[Span]]:
        children: dict[int | None, list[Span]] = {}
        for span in self.spans:
            children.setdefault(span.parent, []).append(span)
        return children


def is_named(trace: Trace, kind: Kind, actual: str, wanted: str) -> bool:
    """Return whether `wanted` is a spelling or an alias of the name `actual`."""
    if name_key(actual) == name_key(wanted):
        return True
    fitting = [each for each in trace.members if each.kind == kind and each.answers_to(wanted)]
    # One tool's function may have the name of another tool, which is then the one that is meant.
    named = [each for each in fitting if kind == "tool" and name_key(each.name) == name_key(wanted)]
    return any(member.answers_to(actual) for member in named or fitting)


def trace_from_json(data: Mapping[str, Any]) -> Trace:
    """Rebuild a trace from data that has already been validated."""

    def build(kind: Any, fields: Mapping[str, Any] | None, **nested: Any) -> Any:
        if fields is None:
            return None
        # JSON has no tuples. With postponed annotations, each field's type is its source text.
        tuples = [name for name, hint in kind.__annotations__.items() if hint.startswith("tuple")]
        return kind(**{**fields, **{name: tuple(fields[name]) for name in tuples}, **nested})

    trace: Trace = build(
        Trace,
        data,
        raised=build(Raised, data["raised"]),
        blind_spots=tuple(build(BlindSpot, spot) for spot in data["blind_spots"]),
        notices=tuple(build(Notice, notice) for notice in data["notices"]),
        members=tuple(build(Member, member) for member in data["members"]),
        spans=tuple(build(Span, s, usage=build(Usage, s["usage"])) for s in data["spans"]),
    )
    return trace
