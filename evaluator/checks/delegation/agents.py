"""Code shared by the delegation checks: their base class, and what became of each handoff."""

from abc import abstractmethod
from typing import ClassVar

from evaluator.checks.base import Check, Evidence, Grade
from evaluator.text import clip, listing, quote
from evaluator.trace import Aspect, Span, Trace
from evaluator.trace.names import name_key


class DelegationCheck(Check):
    """The base class of checks about agents. They cannot be graded if no framework is used."""

    default_layer = "delegation"
    needs: ClassVar[tuple[Aspect, ...]] = ("agents",)
    reads_only_references = True
    reads_spans = True

    async def grade(self, evidence: Evidence) -> Grade:
        return evidence.no_agents_seen or self._grade(evidence.trace)

    @abstractmethod
    def _grade(self, trace: Trace) -> Grade: ...


def describe_handoff(handoff: Span) -> str:
    """Say in a sentence what became of one handoff."""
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
