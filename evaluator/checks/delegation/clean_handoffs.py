"""The check that no handoff went wrong."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from evaluator.checks.base import AlwaysTrue, Grade, advise_without_never, join_first_few
from evaluator.checks.delegation.agents import DelegationCheck, describe_handoff
from evaluator.checks.facts import mentions
from evaluator.text import count, quote
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key


class CleanHandoffsCheck(DelegationCheck):
    """Checks that no handoff was rejected, lost, crashed, bounced back, repeated or only claimed.

    A trial with no handoff passes. An empty reply is a lost one. A repeat is the same text sent
    between the same two agents in the same turn. A task that a guardrail has redone may make its
    handoffs again.
    """

    key = "clean_handoffs"
    shorthand = "required"
    shorthand_is_a_key = False

    required: AlwaysTrue

    def expectation(self, to: str) -> str:
        return f"every handoff {to} be clean"

    def why_not_under_never(self) -> str | None:
        return advise_without_never("clean_handoffs: true")

    def _grade(self, trace: Trace) -> Grade:
        if faults := join_first_few(_faults(trace)):
            # An outage can crash a receiver, and make its sender ask again.
            witnessed = any(span.status in ("rejected", "claimed") for span in trace.handoffs)
            return Grade("fail", faults, witnessed)
        return Grade("pass", f"None of {count(len(trace.handoffs), 'handoff')} went wrong.")


def _faults(trace: Trace) -> Iterator[str]:
    for handoff in trace.handoffs:
        yield from _faults_of(trace, handoff)
    for part in [trace.during(turn) for turn in trace.turns] or [trace]:
        for handoff in _passed_back_undone(part):
            yield f"{handoff.agent} bounced the work back to {handoff.name}."
        sent = Counter(
            (h.agent, h.name, str(h.input), _attempt(part, h))
            for h in part.handoffs
            if h.runs or (h.status == "cached" and _attempt(part, h))
        )
        for (sender, receiver, *_), times in sent.items():
            if sender and times > 1:
                yield f"{sender} sent {receiver} the same handoff {times} times."


def _faults_of(trace: Trace, handoff: Span) -> Iterator[str]:
    # A task that is redone may get its handoff's reply from the framework's cache.
    is_redone = handoff.status == "cached" and _attempt(trace, handoff)
    if handoff.status not in ("ok", "unfinished") and not is_redone:
        yield describe_handoff(handoff)
    if handoff.status == "unfinished" and not handoff.runs and trace.ending == "finished":
        yield f"The run ended before {handoff.name} took up the work from {handoff.agent}."
    if handoff.status == "ok" and not handoff.final and handoff.output == "":
        yield f"{handoff.agent} got an empty reply from {handoff.name}."
    tool = trace.parent_of(handoff)
    is_in_a_tool = tool and (tool.kind, tool.status) == ("tool", "ok")
    is_withheld = tool and is_in_a_tool and handoff.output and tool.output in (None, "")
    if tool and is_withheld and not mentions([trace.output, trace.result], str(handoff.output)):
        yield f"The tool {quote(tool.name)} returned nothing of {handoff.name}'s reply."
    for inner in (handoff, *trace.descendants(handoff)):
        if inner.kind == "handoff" and name_key(inner.name) == name_key(handoff.agent or ""):
            yield f"{inner.agent} bounced the work back to {inner.name}."


def _attempt(trace: Trace, handoff: Span) -> int:
    """Return the id of the guardrail that last had the work around this handoff redone, or 0."""
    refusals = [0]
    around = trace.parent_of(handoff)
    while around:
        guardrails = (span for span in trace.children(around) if span.kind == "guardrail")
        refusals += [g.id for g in guardrails if g.status == "failed" and g.id < handoff.id]
        around = trace.parent_of(around)
    return max(refusals)


def _passed_back_undone(trace: Trace) -> Iterator[Span]:
    """Yield each transfer of control that returns to an earlier sender with no work done since.

    A return after some work is normal: that is how supervisors and round-robin teams operate.
    """
    transfers = [handoff for handoff in trace.handoffs if handoff.final and handoff.runs]
    agents = {agent.id: agent for agent in trace.agents}
    senders: set[str | None] = set()
    for there, onward in pairwise(transfers):
        agent = agents.get(onward.parent or 0)
        if agent and there.name == onward.agent and _did_nothing(trace, agent):
            senders.add(there.agent)
            if onward.name in senders:
                yield onward
        else:
            senders.clear()


def _did_nothing(trace: Trace, agent: Span) -> bool:
    done = (span for span in (agent, *trace.descendants(agent)) if span.kind != "model")
    return all(span.output is None for span in done)
