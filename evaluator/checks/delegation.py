"""Checks on who did the work, and on what they were told."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Self

from pydantic import Field, field_validator, model_validator

from evaluator.checks.base import Check, Evidence, Grade, Reference, one_each
from evaluator.checks.facts import mentions
from evaluator.schema import Texts, Words
from evaluator.text import clip, count, listing, quote
from evaluator.trace import Kind, Span, Trace
from evaluator.trace.names import name_key
from evaluator.trace.record import is_named


class _AboutAgents(Check):
    """With no framework there are no agents to see, so neither the claim nor its opposite holds."""

    family = "delegation"
    reads_spans = True

    async def grade(self, evidence: Evidence) -> Grade:
        return agents_unseen(evidence.trace) or self._grade(evidence.trace)

    @abstractmethod
    def _grade(self, trace: Trace) -> Grade: ...


def agents_unseen(trace: Trace) -> Grade | None:
    if not trace.find("function") or trace.agents or trace.find("step"):
        return None
    return Grade(
        "error",
        "The entry point uses no framework that crewgate has an adapter for, so only its model "
        "and tool traffic was seen, and not which agent did what.",
    )


class Delegates(_AboutAgents):
    """The receiver really ran, and one handoff sent it all those facts.

    A question to a coworker is a handoff too. Under `never`, any attempt counts.
    """

    key = "delegates"
    shorthand = "to"

    to: Words | None = None
    """The receiver's role. Any receiver, if absent."""
    sender: Words | None = Field(None, alias="from")
    """The sender's role. Any sender, if absent."""
    carrying: Texts = ()
    """Facts that the handoff's text must hold, in any letter case."""

    @model_validator(mode="after")
    def _is_not_a_flag(self) -> Self:
        if (self.to or "").lower() in ("true", "false"):
            raise ValueError("name the receiver, or write `delegates: {}` for any handoff")
        return self

    def expectation(self, to: str) -> str:
        what = listing(map(quote, self.carrying)) or "work"
        return f"{self.sender or 'an agent'} {to} hand {what} to {self.to or 'another agent'}"

    def references(self) -> Iterable[Reference]:
        return [(("agent",), name) for name in (self.sender, self.to) if name]

    def why_not_under_never(self) -> str | None:
        return one_each("carrying", self.carrying)

    def _grade(self, trace: Trace) -> Grade:
        attempts = trace.find("handoff", self.to, by=self.sender)
        delivered = [handoff for handoff in attempts if handoff.runs]
        if not delivered:
            return Grade("fail", self._instead(trace, attempts))
        best = min(delivered, key=lambda handoff: len(self._dropped(handoff)))
        if dropped := self._dropped(best):
            left_out = listing(map(quote, dropped))
            return Grade("fail", f"The handoff left out {left_out}. It sent {quote(best.input)}.")
        return Grade("pass", describe_handoff(best))

    async def forbid(self, evidence: Evidence) -> Grade:
        for attempt in evidence.trace.find("handoff", self.to, by=self.sender):
            if not self._dropped(attempt):
                return Grade("fail", describe_handoff(attempt), witnessed=True)
        return agents_unseen(evidence.trace) or Grade("pass", "There was no such handoff.")

    def _dropped(self, handoff: Span) -> list[str]:
        return [fact for fact in self.carrying if not mentions(handoff.input, fact)]

    def _instead(self, trace: Trace, attempts: list[Span]) -> str:
        if others := attempts or trace.find("handoff", by=self.sender):
            return " ".join(list(dict.fromkeys(map(describe_handoff, others)))[:3])
        ran = trace.find("agent", self.sender)
        if not ran:
            return f"{self.sender or 'An agent'} never ran. {_who_ran(trace)}"
        if not any(agent.status == "ok" for agent in ran):
            return "The trial ended before any handoff."
        if self.to and trace.find("agent", self.to):
            return (
                f"{self.to} ran, but not through a handoff from {self.sender or 'another agent'}."
            )
        names = dict.fromkeys(agent.name for agent in ran)
        return f"{listing(names)} answered alone."


class CleanHandoffs(_AboutAgents):
    """No handoff was rejected, crashed, bounced back, repeated or only claimed.

    A trial with no handoff passes. A repeat is the same text between the same two agents, in
    the same turn.
    """

    key = "clean_handoffs"
    shorthand = "required"
    shorthand_is_a_key = False

    required: bool

    @field_validator("required")
    @classmethod
    def _can_fail(cls, required: bool) -> bool:
        if not required:
            raise ValueError("`false` would check nothing: write `true`, or remove the check")
        return required

    def expectation(self, to: str) -> str:
        return f"every handoff {to} be clean"

    def why_not_under_never(self) -> str | None:
        return "`never` reverses this check: write `clean_handoffs: true` by itself"

    def _grade(self, trace: Trace) -> Grade:
        if faults := list(dict.fromkeys(_faults(trace))):
            # An outage can crash a receiver, and make its sender ask again.
            witnessed = any(span.status in ("rejected", "claimed") for span in trace.handoffs)
            return Grade("fail", " ".join(faults[:3]), witnessed)
        return Grade("pass", f"None of {count(len(trace.handoffs), 'handoff')} went wrong.")


class Receives(_AboutAgents):
    """That agent's model input held the text, by any route: handoff, task context, another crew.

    A tool's result counts. The agent's own earlier replies do not, so a guess is not receipt.
    """

    key = "receives"

    agent: Words
    """The agent's role."""
    text: Texts = Field(min_length=1)
    """Text that it must have been given, in any letter case. All of a list."""

    def expectation(self, to: str) -> str:
        return f"{self.agent} {to} receive {listing(map(quote, self.text))}"

    def references(self) -> Iterable[Reference]:
        return [(("agent",), self.agent)]

    def why_not_under_never(self) -> str | None:
        return one_each("text", self.text)

    def _grade(self, trace: Trace) -> Grade:
        runs = trace.find("agent", self.agent)
        if not runs:
            return Grade("fail", f"It never ran. {_who_ran(trace)}")
        given = [run.input for run in runs] + list(self._given(trace))
        if missing := [fact for fact in self.text if not mentions(given, fact)]:
            prompt = quote(runs[0].input, 300)
            return Grade("fail", f"It never saw {listing(map(quote, missing))}. It got {prompt}.")
        return Grade("pass", "Its model's input held that text.")

    def _given(self, trace: Trace) -> Iterator[object]:
        for call in trace.find("model", by=self.agent):
            for message in call.input if isinstance(call.input, list) else ():
                if isinstance(message, dict) and message.get("role") != "assistant":
                    yield message
        # With text actions, a result comes back inside the agent's own message.
        for kind in ("tool", "handoff"):
            yield [span.output for span in trace.find(kind, by=self.agent) if span.runs]


class Route(_AboutAgents):
    """These agents, steps or graph nodes ran in this order, with others allowed between them."""

    key = "route"
    shorthand = "order"

    order: Texts = ()
    """Names in the order that they started. An agent appears again when a handoff returns."""
    includes: Texts = ()
    """Names that all ran, in any order."""

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if bool(self.order) == bool(self.includes):
            raise ValueError("give a list of names in order, or `includes` with a list")
        return self

    def expectation(self, to: str) -> str:
        if self.order:
            return f"the route {to} take {' → '.join(self.order)}"
        return f"the route {to} include {listing(self.includes)}"

    def references(self) -> Iterable[Reference]:
        return [(("agent", "step"), name) for name in self.order + self.includes]

    def why_not_under_never(self) -> str | None:
        return one_each("includes", self.includes)

    def _grade(self, trace: Trace) -> Grade:
        route = route_of(trace)
        # One iterator for every name makes this a test for a subsequence.
        remaining = iter(route) if self.order else route
        holds = all(
            any(is_named(trace, kind, name, wanted) for kind, name in remaining)
            for wanted in self.order + self.includes
        )
        return Grade.of(holds, _who_ran(trace))


def route_of(trace: Trace) -> list[tuple[Kind, str]]:
    """Agents and steps as they took up the work."""
    turns: list[tuple[float, int, Kind, str]] = []
    for span in trace.spans:
        if span.kind in ("agent", "step"):
            turns.append((span.start, span.id, span.kind, span.name))
        elif span.kind == "handoff" and span.runs and span.agent and span.end and not span.final:
            turns.append((span.end, span.id, "agent", span.agent))
    return [stop for stop, _ in groupby(turn[2:] for turn in sorted(turns))]


def describe_handoff(handoff: Span) -> str:
    sender, receiver = handoff.agent or "The crew", handoff.name
    why = clip(handoff.error or "no reason was given").rstrip(".")
    match handoff.status:
        case "claimed":
            return f"{sender} claimed a handoff to {receiver or 'a coworker'}, which never ran."
        case "rejected" if handoff.offered and not _was_offered(handoff):
            offered = listing(map(quote, handoff.offered))
            return f"{sender} asked for {quote(receiver)}, but was offered only {offered}."
        case "rejected":
            return f"{sender}'s handoff to {receiver or 'a coworker'} was rejected: {why}."
        case "failed":
            return f"{receiver} crashed on the handoff from {sender}: {why}."
        case "cached":
            return f"{sender} repeated a handoff to {receiver}, and got the cached reply."
    return f"{sender} handed work to {receiver}."


def _was_offered(handoff: Span) -> bool:
    return name_key(handoff.name) in map(name_key, handoff.offered)


def _faults(trace: Trace) -> Iterator[str]:
    for handoff in trace.handoffs:
        if handoff.status not in ("ok", "unfinished"):
            yield describe_handoff(handoff)
        for inner in (handoff, *trace.descendants(handoff)):
            if inner.kind == "handoff" and name_key(inner.name) == name_key(handoff.agent or ""):
                yield f"{inner.agent} bounced the work back to {inner.name}."
    for part in [trace.during(turn) for turn in trace.turns] or [trace]:
        for handoff in _passed_straight_back(part):
            yield f"{handoff.agent} bounced the work back to {handoff.name}."
        sent = Counter((h.agent, h.name, str(h.input)) for h in part.handoffs if h.runs)
        for (sender, receiver, _), times in sent.items():
            if times > 1:
                yield f"{sender} sent {receiver} the same handoff {times} times."


def _passed_straight_back(trace: Trace) -> Iterator[Span]:
    """Where control moves on, a return after some work is how supervisors and rounds operate."""
    transfers = [handoff for handoff in trace.handoffs if handoff.final and handoff.runs]
    agents = {agent.id: agent for agent in trace.agents}
    for there, back in pairwise(transfers):
        agent = agents.get(back.parent or 0)
        if agent and (there.agent, there.name) == (back.name, back.agent):
            done = (span for span in (agent, *trace.descendants(agent)) if span.kind != "model")
            if all(span.output is None for span in done):
                yield back


def _who_ran(trace: Trace) -> str:
    names = [name for _, name in route_of(trace)]
    return f"The route was {clip(' → '.join(names), 400)}." if names else "No agent ran."
