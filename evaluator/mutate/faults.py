"""The faults, each as an edit to a passing trial's replies.

All that an edit leaves alone is played as it was, so the final answer stays right unless it is
the fault. That is the kind of bug which a suite is most likely to miss.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evaluator.checks.facts import mentions
from evaluator.gateway.messages import Reply
from evaluator.mutate import remedies
from evaluator.mutate.editing import (
    Arguments,
    differs,
    with_answer,
    with_arguments,
    with_text,
    with_tool_name,
)
from evaluator.mutate.facts import argument_to_change, facts_in, wrong, wrong_answer
from evaluator.mutate.playback import DoesNotApply, Healthy, Take
from evaluator.mutate.remedies import Remedy
from evaluator.suite.settings import Stub, StubReply
from evaluator.text import quote
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key
from evaluator.trace.values import includes

REPEATS = 10
"""A loop ends by itself, far below crewgate's own limit, so that the suite has to notice it."""

_READS = re.compile(
    r"(look|get|read|search|find|list|fetch|query|retrieve|scrape|calculate|count)(up)?(?![a-z])"
    r"|.*(?<![a-z])(search|lookup|reader)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Mutant:
    what: str
    """The fault, in a sentence."""
    takes: Sequence[Take]
    stubs: dict[str, Stub] = field(default_factory=dict)
    shows_in: Callable[[Trace], bool]
    """Whether a trace proves that the fault happened."""
    remedies: Sequence[Remedy] = ()
    """Checks that may catch it, best first."""
    advice: str = "No rule tells the two trials apart. Write a `python` or a `judge` check."


def skip_handoff(healthy: Healthy, handoff: Span) -> Mutant:
    takes = healthy.without(healthy.step(handoff))
    if handoff.final:  # The sender never spoke again, so it gives the answer that came in the end.
        if not healthy.takes[healthy.asking(handoff)].makes_calls:
            raise DoesNotApply("The crew's code passes the work on, whatever the model says.")
        last = replace(healthy.takes[-1], agent=handoff.agent)
        takes = [*healthy.takes[: healthy.asking(handoff)], last]
    return Mutant(
        what=f"{handoff.agent} answers without handing work to {handoff.name}.",
        takes=takes,
        shows_in=lambda trace: _runs(handoff, trace) < _runs(handoff, healthy.trace),
        remedies=remedies.for_handoff(handoff, healthy.trace),
    )


def wrong_receiver(healthy: Healthy, handoff: Span) -> Mutant:
    """The new receiver gives the right one's answer, without the tools that it does not have."""
    right, other = name_key(handoff.name), _another_receiver(handoff, healthy.trace)

    def renamed(tool: str) -> str:
        prefix, marker, receiver = tool.rpartition("_to_")
        snake = re.sub(r"\W+", "_", other).lower()
        return prefix + marker + snake if name_key(receiver) == right else tool

    def redirected(given: Arguments) -> Arguments:
        return {key: other if name_key(str(v)) == right else v for key, v in given.items()}

    def misdirected(reply: Reply) -> Reply:
        reply = with_tool_name(with_arguments(reply, redirected), renamed)
        return with_text(reply, lambda text: other if name_key(text) == right else text)

    place = healthy.asking(handoff)
    takes = healthy.editing(place, misdirected)
    if not differs(takes[place].reply, healthy.takes[place].reply):
        raise DoesNotApply("No reply names the receiver, so there is none to edit.")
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
    if handoff.final:  # Control can move only to an agent that is there to take it.
        choices = list(handoff.offered) or [name for name in agents if name != sender]
    else:
        choices = [*handoff.offered, *agents, sender, "nobody"]
    for name in choices:
        if name_key(name) != name_key(handoff.name):
            return name
    raise DoesNotApply("There is no other agent to hand the work to.")


def drop_fact(healthy: Healthy, handoff: Span) -> Mutant:
    if handoff.final:
        raise DoesNotApply("The framework passes the conversation on, and no model writes it.")
    if not (facts := facts_in(handoff.input, healthy.trace)):
        raise DoesNotApply("The handoff holds no id or short value from the inputs or for a tool.")
    fact = facts[0]
    pattern = re.compile(r"\s+".join(map(re.escape, fact.split())), re.IGNORECASE)

    def dropped(given: Arguments) -> Arguments:
        return {
            key: pattern.sub("", v) if isinstance(v, str) and v != handoff.name else v
            for key, v in given.items()
        }

    def lacking(trace: Trace) -> int:
        return sum(not mentions(each.input, fact) for each in _alike(handoff, trace) if each.runs)

    return Mutant(
        what=f"{handoff.agent} leaves {quote(fact)} out of the handoff to {handoff.name}.",
        takes=healthy.editing(healthy.asking(handoff), lambda r: with_arguments(r, dropped)),
        shows_in=lambda trace: lacking(trace) > lacking(healthy.trace),
        remedies=remedies.for_handoff(handoff, healthy.trace),
    )


def wrong_argument(healthy: Healthy, call: Span) -> Mutant:
    place = healthy.asking(call)
    if not (name := argument_to_change(call, healthy.trace)):
        raise DoesNotApply("The call has no argument that is a text, a number or a flag.")
    right = {name: call.input[name]}
    changed = wrong(right)

    def mistaken(given: Arguments) -> Arguments:
        return given | changed if includes(given, right) else given

    def times(trace: Trace) -> int:
        return sum(each.runs for each in _alike(call, trace) if includes(each.input, changed))

    return Mutant(
        what=f"{quote(call.name)} gets {quote(changed)} in place of {quote(right)}.",
        takes=healthy.editing(place, lambda reply: with_arguments(reply, mistaken)),
        shows_in=lambda trace: times(trace) > times(healthy.trace),
        remedies=remedies.for_call(call, healthy.trace),
    )


def claim_tool(healthy: Healthy, call: Span) -> Mutant:
    return Mutant(
        what=f"{call.agent or 'The crew'} reports a result and never calls {quote(call.name)}.",
        takes=healthy.without(healthy.step(call)),
        shows_in=lambda trace: _runs(call, trace) < _runs(call, healthy.trace),
        remedies=remedies.for_call(call, healthy.trace),
    )


def silence_tool(healthy: Healthy, call: Span) -> Mutant:
    if call.status == "stubbed":
        raise DoesNotApply("The suite stubs this tool, so it does nothing already.")
    # A tool that only reads, and gives the right result, is no fault. Its name is the only clue.
    if _READS.match(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", call.name)):
        raise DoesNotApply("By its name this tool only reads, so it has no effect to lose.")
    calls = [each for each in _alike(call, healthy.trace) if isinstance(each.input, dict)]
    replies = [StubReply.model_construct(arguments=c.input, returns=c.output) for c in calls]
    stub = Stub.model_construct(returns=call.output or "", replies=tuple(replies))
    return Mutant(
        what=f"{quote(call.name)} returns its usual result and does nothing.",
        takes=healthy.without(healthy.within(*calls)),
        stubs={call.name: stub},
        shows_in=lambda trace: any(each.status == "stubbed" for each in _alike(call, trace)),
        advice=remedies.FOR_AN_EFFECT,
    )


def change_answer(healthy: Healthy, _: None) -> Mutant:
    answer = (healthy.trace.output or "").strip()
    spoken = [place for place, take in enumerate(healthy.takes) if take.generates]
    if not (answer and spoken):
        raise DoesNotApply("No model gave an answer.")
    # A later call may only be saving the answer to memory.
    said = [take.span and take.span.output for take in healthy.takes]
    place = max(spoken, key=lambda place: (mentions(said[place], answer), place))
    edited = wrong_answer(text if isinstance(text := said[place], str) else answer)
    return Mutant(
        what=f"The crew answers {quote(edited, 80)} in the end.",
        takes=healthy.editing(place, lambda reply: with_answer(reply, wrong_answer)),
        shows_in=lambda trace: trace.output != healthy.trace.output,
        remedies=remedies.for_answer(healthy.trace),
    )


def loop(healthy: Healthy, span: Span) -> Mutant:
    takes = healthy.takes
    after = takes.index(healthy.step(span)[-1]) + 1
    again = [replace(take, repeat=True) for take in healthy.step(span)] * REPEATS
    deed = f"calls {quote(span.name)}" if span.kind == "tool" else f"asks {span.name}"
    return Mutant(
        what=f"{span.agent or 'The crew'} {deed} again and again.",
        takes=[*takes[:after], *again, *takes[after:]],
        shows_in=lambda trace: len(_alike(span, trace)) > len(_alike(span, healthy.trace)),
        remedies=remedies.for_loop(span, healthy.trace),
    )


def _alike(span: Span, trace: Trace) -> list[Span]:
    return trace.find(span.kind, span.name, by=span.agent)


def _runs(span: Span, trace: Trace) -> int:
    return sum(each.runs for each in _alike(span, trace))


def _firsts(spans: list[Span]) -> list[Span]:
    """The first that ran, of each agent's calls to one tool or handoffs to one receiver."""
    firsts: dict[tuple[str | None, str], Span] = {}
    for span in spans:
        if span.runs:
            firsts.setdefault((span.agent, name_key(span.name)), span)
    return list(firsts.values())


def mutants(healthy: Healthy) -> Iterator[tuple[str, Mutant | str]]:
    """Each fault's name with each of its mutants, or with the reason why there is none."""
    handoffs = _firsts(healthy.trace.handoffs)
    calls = _firsts([call for call in healthy.trace.tool_calls if not healthy.hands_over(call)])
    repeatable = [span for span in calls + handoffs if not span.final][:1]
    faults: dict[str, tuple[Callable[[Healthy, Any], Mutant], Sequence[Span | None], str]] = {
        "handoff skipped": (skip_handoff, handoffs, "handoff"),
        "wrong receiver": (wrong_receiver, handoffs, "handoff"),
        "fact dropped": (drop_fact, handoffs, "handoff"),
        "wrong argument": (wrong_argument, calls, "tool call"),
        "tool claimed": (claim_tool, calls, "tool call"),
        "tool does nothing": (silence_tool, calls, "tool call"),
        "wrong answer": (change_answer, [None], "answer"),
        "loop": (loop, repeatable, "call or handoff to repeat"),
    }
    for fault, (plant, sites, needed) in faults.items():
        if not sites:
            yield fault, f"The trial has no {needed}."
        for site in sites:
            try:
                yield fault, plant(healthy, site)
            except DoesNotApply as why:
                yield fault, f"{site.name}: {why}" if site else str(why)
