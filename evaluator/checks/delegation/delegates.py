"""The `delegates` check, on whether one agent handed work to another."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Self

from pydantic import Field, model_validator

from evaluator.checks.base import (
    Evidence,
    Grade,
    NameReference,
    advise_one_never_each,
    join_first_few,
)
from evaluator.checks.blind_spots import out_of_sight
from evaluator.checks.delegation.agents import DelegationCheck, describe_handoff
from evaluator.checks.delegation.stops import describe_route
from evaluator.checks.disarmed import describe_disarmed_texts
from evaluator.checks.matching import BAN, CLAIM, Matcher
from evaluator.checks.patterns import why_text_is_disarmed
from evaluator.checks.structure import data_keys, field_values
from evaluator.schema import NonBlankText, TextList
from evaluator.text import listing, quote
from evaluator.trace import Span, Trace
from evaluator.trace.record import is_named


class DelegatesCheck(DelegationCheck):
    """Checks that work was handed to an agent who really ran, and that one handoff held all the
    facts.

    A question to a coworker is a handoff too. Under `never`, any attempt counts, and so does an
    agent that the sender's tool started, or a named receiver that its own code ran.
    """

    key = "delegates"
    shorthand = "to"

    to: NonBlankText | None = None
    """The receiver's role. By default, any receiver will do."""
    sender: NonBlankText | None = Field(None, alias="from")
    """The sender's role. By default, any sender will do."""
    carrying: TextList = ()
    """Facts that the handoff's text must hold, in any letter case."""

    @model_validator(mode="after")
    def _is_not_a_flag(self) -> Self:
        if (self.to or "").lower() in ("true", "false"):
            raise ValueError("name the receiver, or write `delegates: {}` for any handoff")
        return self

    @property
    def looks_for_event(self) -> bool:
        return True

    def expectation(self, to: str) -> str:
        what = listing(map(quote, self.carrying)) or "work"
        return f"{self.sender or 'an agent'} {to} hand {what} to {self.to or 'another agent'}"

    def references(self) -> Iterable[NameReference]:
        return [(("agent",), name) for name in (self.sender, self.to) if name]

    def why_not_under_never(self) -> str | None:
        return advise_one_never_each("carrying", self.carrying) or why_text_is_disarmed(
            self.carrying
        )

    def _grade(self, trace: Trace) -> Grade:
        # A graph's choice of its first node has no sender, and shows only where the work went.
        attempts = [h for h in trace.find("handoff", self.to, by=self.sender) if h.agent or self.to]
        delivered = [handoff for handoff in attempts if handoff.runs]
        if not delivered:
            return Grade("fail", self._instead(trace, attempts))
        best = min(delivered, key=lambda handoff: len(self._dropped(handoff)))
        if dropped := self._dropped(best):
            left_out = listing(map(quote, dropped))
            return Grade("fail", f"The handoff left out {left_out}. It sent {quote(best.input)}.")
        return Grade("pass", describe_handoff(best))

    async def forbid(self, evidence: Evidence) -> Grade:
        trace = evidence.trace
        for attempt, description in self._attempts(trace):
            if not self._dropped(attempt, BAN):
                return Grade("fail", description, witnessed=True)
        for attempt in trace.find("handoff", self.to, by=self.sender):
            if why := describe_disarmed_texts(self.carrying, partial(BAN.contains, attempt.input)):
                return Grade("fail", why, stale=True)
        for spot in evidence.blind_spots:
            # Handoffs to a remote agent are seen, but those that it makes are not.
            is_sender = self.sender and is_named(trace, "agent", spot.agent or "", self.sender)
            if is_sender and spot.cause == "remote_agent":
                return out_of_sight(spot)
        return evidence.no_agents_seen or Grade("pass", "There was no such handoff.")

    def _attempts(self, trace: Trace) -> Iterator[tuple[Span, str]]:
        """Yield each of the sender's attempts to give the receiver work, with a description."""
        for handoff in trace.find("handoff", self.to, by=self.sender):
            yield handoff, describe_handoff(handoff)
            sent = list(handoff.also_sent)
            payload = replace(handoff, input=[*field_values(sent), *data_keys(sent)])
            yield payload, f"{describe_handoff(handoff)} That was in the payload of its `Send`."
        for handoff in (h for h in trace.find("handoff", by=self.sender) if h.requested):
            asked = replace(handoff, name=handoff.requested["to"], input=handoff.requested["text"])
            if not self.to or is_named(trace, "agent", asked.name, self.to):
                request = f"{asked.agent} asked to hand {quote(asked.input)} to {asked.name}"
                yield asked, f"{request}, which was then changed."
        receivers = {agent.id for agent in trace.find("agent", self.to)}
        for tool in (tool for tool in trace.find("tool", by=self.sender) if tool.agent):
            for agent in (span for span in trace.descendants(tool) if span.id in receivers):
                yield agent, f"{tool.agent} started {agent.name} with the tool {quote(tool.name)}."
        for caller in trace.find("agent", self.sender) if self.to else ():
            # Unless it is named, the caller may only be the node that holds a subgraph.
            inside = trace.descendants(caller) if self.sender else trace.children(caller)
            handed_to = {s.name for s in trace.descendants(caller) if s.kind == "handoff"}
            for agent in (span for span in inside if span.id in receivers):
                if agent.name not in (caller.name, *handed_to):
                    yield agent, f"{caller.name} ran {agent.name} from its own code."

    def _dropped(self, handoff: Span, matcher: Matcher = CLAIM) -> list[str]:
        return [fact for fact in self.carrying if not matcher.contains(handoff.input or "", fact)]

    def _instead(self, trace: Trace, attempts: list[Span]) -> str:
        if others := attempts or trace.find("handoff", by=self.sender):
            return join_first_few(map(describe_handoff, others))
        ran = trace.find("agent", self.sender)
        if not ran:
            return f"{self.sender or 'An agent'} never ran. {describe_route(trace)}"
        if not any(agent.status == "ok" for agent in ran):
            return "The trial ended before any handoff."
        if self.to and trace.find("agent", self.to):
            return (
                f"{self.to} ran, but not through a handoff from {self.sender or 'another agent'}."
            )
        names = dict.fromkeys(agent.name for agent in ran)
        return f"{listing(names)} answered alone."
