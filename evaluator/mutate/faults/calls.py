"""Faults in a tool call, and the fault that repeats a call or a handoff in a loop."""

import re
from dataclasses import replace

from evaluator.mutate import remedies
from evaluator.mutate.facts import argument_to_change, wrong
from evaluator.mutate.faults.mutant import Mutant, matching_spans, times_run
from evaluator.mutate.playback import FaultDoesNotApply, PassingTrial
from evaluator.suite.settings import StubReply, StubSettings
from evaluator.text import quote
from evaluator.trace import Span, Trace
from evaluator.trace.values import loosely_includes
from evaluator.trial.reply_editing import Arguments, with_arguments

REPEATS = 10
"""The length of a planted loop. It is far below crewgate's own limit, so a check must catch it."""

_READS = re.compile(
    r"(look|get|read|search|find|list|fetch|query|retrieve|scrape|calculate|count)(up)?(?![a-z])"
    r"|.*(?<![a-z])(search|lookup|reader)(?![a-z])",
    re.IGNORECASE,
)


def wrong_argument(healthy: PassingTrial, call: Span) -> Mutant:
    """Change one argument of a tool call."""
    place = healthy.index_of_request(call)
    if not (name := argument_to_change(call, healthy.trace)):
        raise FaultDoesNotApply("The call has no argument that is a text, a number or a flag.")
    right = {name: call.input[name]}
    changed = wrong(right)

    def mistaken(given: Arguments) -> Arguments:
        return given | changed if loosely_includes(given, right) else given

    def times(trace: Trace) -> int:
        return sum(
            each.runs
            for each in matching_spans(call, trace)
            if loosely_includes(each.input, changed)
        )

    return Mutant(
        what=f"{quote(call.name)} gets {quote(changed)} in place of {quote(right)}.",
        takes=healthy.editing(place, lambda reply: with_arguments(reply, mistaken)),
        shows_in=lambda trace: times(trace) > times(healthy.trace),
        remedies=remedies.for_call(call, healthy.trace),
    )


def claim_tool(healthy: PassingTrial, call: Span) -> Mutant:
    """Make the agent report a tool's result without calling the tool."""
    return Mutant(
        what=f"{call.agent or 'The crew'} reports a result and never calls {quote(call.name)}.",
        takes=healthy.without(healthy.step(call)),
        shows_in=lambda trace: times_run(call, trace) < times_run(call, healthy.trace),
        remedies=remedies.for_call(call, healthy.trace),
    )


def silence_tool(healthy: PassingTrial, call: Span) -> Mutant:
    """Replace a tool with a stub that returns the usual result and has no effect."""
    if call.status == "stubbed":
        raise FaultDoesNotApply("The suite stubs this tool, so it does nothing already.")
    # Stubbing a read-only tool changes nothing. Only its name shows that it is read-only.
    if _READS.match(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", call.name)):
        raise FaultDoesNotApply("By its name this tool only reads, so it has no effect to lose.")
    calls = [each for each in matching_spans(call, healthy.trace) if isinstance(each.input, dict)]
    replies = [StubReply.model_construct(arguments=c.input, returns=c.output) for c in calls]
    stub = StubSettings.model_construct(returns=call.output or "", replies=tuple(replies))
    return Mutant(
        what=f"{quote(call.name)} returns its usual result and does nothing.",
        takes=healthy.without(healthy.within(*calls)),
        stubs={call.name: stub},
        shows_in=lambda trace: any(
            each.status == "stubbed" for each in matching_spans(call, trace)
        ),
        advice=remedies.FOR_AN_EFFECT,
    )


def loop(healthy: PassingTrial, span: Span) -> Mutant:
    """Make the agent repeat a tool call or a handoff many times."""
    takes = healthy.takes
    after = takes.index(healthy.step(span)[-1]) + 1
    again = [replace(take, repeat=True) for take in healthy.step(span)] * REPEATS
    action = f"calls {quote(span.name)}" if span.kind == "tool" else f"asks {span.name}"
    return Mutant(
        what=f"{span.agent or 'The crew'} {action} again and again.",
        takes=[*takes[:after], *again, *takes[after:]],
        shows_in=lambda trace: (
            len(matching_spans(span, trace)) > len(matching_spans(span, healthy.trace))
        ),
        remedies=remedies.for_loop(span, healthy.trace),
    )
