"""Faults in a handoff between two agents."""

import re
from dataclasses import replace

from evaluator.checks.facts import mentions
from evaluator.gateway.messages import ProviderReply
from evaluator.mutate import remedies
from evaluator.mutate.facts import facts_in
from evaluator.mutate.faults.mutant import Mutant, matching_spans, times_run
from evaluator.mutate.playback import FaultDoesNotApply, PassingTrial
from evaluator.text import quote
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key
from evaluator.trial.reply_editing import (
    Arguments,
    differs,
    with_arguments,
    with_text,
    with_tool_name,
)


def skip_handoff(healthy: PassingTrial, handoff: Span) -> Mutant:
    """Make the sender answer by itself instead of handing the work over."""
    takes = healthy.without(healthy.step(handoff))
    if handoff.final:  # The sender has no later reply, so give it the trial's final answer.
        if not healthy.takes[healthy.index_of_request(handoff)].makes_calls:
            raise FaultDoesNotApply("The crew's code passes the work on, whatever the model says.")
        last = replace(healthy.takes[-1], agent=handoff.agent)
        takes = [*healthy.takes[: healthy.index_of_request(handoff)], last]
    return Mutant(
        what=f"{handoff.agent} answers without handing work to {handoff.name}.",
        takes=takes,
        shows_in=lambda trace: times_run(handoff, trace) < times_run(handoff, healthy.trace),
        remedies=remedies.for_handoff(handoff, healthy.trace),
    )


def wrong_receiver(healthy: PassingTrial, handoff: Span) -> Mutant:
    """Send the work to another agent, which gives the right answer without using any tools."""
    right, other = name_key(handoff.name), _another_receiver(handoff, healthy.trace)

    def renamed(tool: str) -> str:
        prefix, marker, receiver = tool.rpartition("_to_")
        snake = re.sub(r"\W+", "_", other).lower()
        return prefix + marker + snake if name_key(receiver) == right else tool

    def redirected(given: Arguments) -> Arguments:
        return {key: other if name_key(str(v)) == right else v for key, v in given.items()}

    def misdirected(reply: ProviderReply) -> ProviderReply:
        reply = with_tool_name(with_arguments(reply, redirected), renamed)
        return with_text(reply, lambda text: other if name_key(text) == right else text)

    place = healthy.index_of_request(handoff)
    takes = healthy.editing(place, misdirected)
    if not differs(takes[place].reply, healthy.takes[place].reply):
        raise FaultDoesNotApply("No reply names the receiver, so there is none to edit.")
    theirs = healthy.takes[place + 1 :] if handoff.final else healthy.within(handoff)
    takes = [take for take in takes if take not in theirs]
    if handoff.final or other in handoff.offered:
        takes[place + 1 : place + 1] = [replace(take, agent=other) for take in theirs[-1:]]
    before = len(healthy.trace.find("handoff", other))
    return Mutant(
        what=f"{handoff.agent} asks {other} in place of {handoff.name}.",
        takes=takes,
        shows_in=lambda trace: len(trace.find("handoff", other)) > before,
        remedies=remedies.for_handoff(handoff, healthy.trace),
    )


def _another_receiver(handoff: Span, trace: Trace) -> str:
    agents = [member.name for member in trace.members if member.kind == "agent"]
    sender = handoff.agent or "nobody"
    if handoff.final:  # Control can be transferred only to an agent that exists.
        choices = list(handoff.offered) or [name for name in agents if name != sender]
    else:
        choices = [*handoff.offered, *agents, sender, "nobody"]
    for name in choices:
        if name_key(name) != name_key(handoff.name):
            return name
    raise FaultDoesNotApply("There is no other agent to hand the work to.")


def drop_fact(healthy: PassingTrial, handoff: Span) -> Mutant:
    """Remove an id or a short value from the message that the sender hands over."""
    if handoff.final:
        raise FaultDoesNotApply("The framework passes the conversation on, and no model writes it.")
    if not (facts := facts_in(handoff.input, healthy.trace)):
        raise FaultDoesNotApply(
            "The handoff holds no id or short value from the inputs or for a tool."
        )
    fact = facts[0]
    pattern = re.compile(r"\s+".join(map(re.escape, fact.split())), re.IGNORECASE)

    def dropped(given: Arguments) -> Arguments:
        return {
            key: pattern.sub("", v) if isinstance(v, str) and v != handoff.name else v
            for key, v in given.items()
        }

    def lacking(trace: Trace) -> int:
        return sum(
            not mentions(each.input, fact) for each in matching_spans(handoff, trace) if each.runs
        )

    return Mutant(
        what=f"{handoff.agent} leaves {quote(fact)} out of the handoff to {handoff.name}.",
        takes=healthy.editing(
            healthy.index_of_request(handoff), lambda r: with_arguments(r, dropped)
        ),
        shows_in=lambda trace: lacking(trace) > lacking(healthy.trace),
        remedies=remedies.for_handoff(handoff, healthy.trace),
    )
