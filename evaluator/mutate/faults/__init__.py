"""The faults that can be planted. Each is an edit to the model replies of a passing trial.

Replies that are not edited are played back unchanged, so the final answer stays right unless it is
the fault. That is the kind of bug that a suite is most likely to miss.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evaluator.mutate.faults.answer import change_answer
from evaluator.mutate.faults.calls import claim_tool, loop, silence_tool, wrong_argument
from evaluator.mutate.faults.handoffs import drop_fact, skip_handoff, wrong_receiver
from evaluator.mutate.faults.mutant import Mutant
from evaluator.mutate.playback import FaultDoesNotApply, PassingTrial
from evaluator.trace import Span
from evaluator.trace.names import name_key

__all__ = ["Mutant", "mutants"]


def mutants(healthy: PassingTrial) -> Iterator[tuple[str, Mutant | str]]:
    """Yield each fault's name with each of its mutants, or with the reason why it has none."""
    handoffs = _firsts(healthy.trace.handoffs)
    calls = _firsts(
        [call for call in healthy.trace.tool_calls if not healthy.is_handoff_tool(call)]
    )
    repeatable = [span for span in calls + handoffs if not span.final][:1]
    faults: dict[str, tuple[Callable[[PassingTrial, Any], Mutant], Sequence[Span | None], str]] = {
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
            except FaultDoesNotApply as why:
                yield fault, f"{site.name}: {why}" if site else str(why)


def _firsts(spans: list[Span]) -> list[Span]:
    """Keep each agent's first executed call to each tool, or first handoff to each receiver."""
    firsts: dict[tuple[str | None, str], Span] = {}
    for span in spans:
        if span.runs:
            firsts.setdefault((span.agent, name_key(span.name)), span)
    return list(firsts.values())
