"""Works out the route that a trial took, and which parts of it ran side by side."""

import math
from dataclasses import dataclass
from itertools import groupby

from evaluator.text import clip
from evaluator.trace import Kind, Span, Trace


@dataclass(frozen=True)
class Stop:
    """A moment at which an agent or a step took up the work."""

    kind: Kind
    name: str
    start: float
    spans: tuple[Span, ...]
    """The span in which it worked, after those around it from the outermost inwards."""

    def encloses(self, other: "Stop") -> bool:
        """Return whether the other stop is in this one's span, at any depth."""
        return any(span is self.spans[-1] for span in other.spans)

    def ran_beside(self, other: "Stop") -> bool:
        """Return whether neither waited for the other, and neither ran inside the other."""
        for ours, theirs in zip(self.spans, other.spans, strict=False):
            if ours is not theirs:
                group = ours.parallel_group
                together = group is not None and group == theirs.parallel_group
                return together or (other.start < self._end and self.start < other._end)
        return False

    @property
    def _end(self) -> float:
        """A span that was left open has ended when any span around it has."""
        ends = (span.end for span in reversed(self.spans) if span.end is not None)
        return next(ends, math.inf)


def route_of(trace: Trace) -> list[list[Stop]]:
    """Return the stops in the order that they started, with each name's repeats in one list."""
    stops = []
    for span in trace.spans:
        if span.kind in ("agent", "step"):
            stops.append(Stop(span.kind, span.name, span.start, _lineage(trace, span)))
        elif span.kind == "handoff" and span.runs and span.agent and span.end and not span.final:
            stops.append(Stop("agent", span.agent, span.end, _lineage(trace, span)[:-1]))
    stops.sort(key=lambda stop: stop.start)
    return [list(same) for _, same in groupby(stops, key=lambda stop: (stop.kind, stop.name))]


def describe_route(trace: Trace) -> str:
    """Say in a sentence which agents and steps ran."""
    names = [stops[0].name for stops in route_of(trace)]
    return f"The route was {clip(' → '.join(names), 400)}." if names else "No agent ran."


def _lineage(trace: Trace, span: Span) -> tuple[Span, ...]:
    parent = trace.parent_of(span)
    return (*_lineage(trace, parent), span) if parent else (span,)
