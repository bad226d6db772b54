"""Lays out the crew as a graph: a column of agents, handoffs on its left and tools on its right.

Unlike a layered layout, this needs no solver, and a loop or a long chain does not widen it.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from evaluator.report.model import Coverage
from evaluator.text import count
from evaluator.trace import Span, Trace
from evaluator.trace.names import name_key

EdgeKind = Literal["handoff", "next", "call"]

_MOST_NODES = 24
_ROW, _NODE_WIDTH, _NODE_HEIGHT = 62, 200, 42
_AGENTS_X, _TOOLS_X = 210, 520


@dataclass(frozen=True, kw_only=True)
class GraphNode:
    """The box that stands for one agent or tool in the crew graph."""

    kind: str
    name: str
    remark: str
    ran: bool
    x: int
    y: int


@dataclass(frozen=True, kw_only=True)
class GraphEdge:
    """An arrow in the crew graph: a handoff, a tool call, or one agent following another."""

    kind: EdgeKind
    title: str
    times: int
    weight: float
    path: str
    x: float
    y: float
    """`x` and `y` are the position of the arrow's label."""


@dataclass(frozen=True, kw_only=True)
class CrewGraph:
    """The positioned boxes and arrows that the HTML template draws as SVG."""

    nodes: list[GraphNode]
    edges: list[GraphEdge]
    undelivered: list[tuple[str, int]]
    trials: int
    hidden: int
    height: int
    width: int = _TOOLS_X + _NODE_WIDTH + 2
    node_width: int = _NODE_WIDTH
    node_height: int = _NODE_HEIGHT


class CrewGraphBuilder:
    """Counts the agents, tool calls and handoffs in a run's traces, and lays out their graph."""

    def __init__(self) -> None:
        self._trials = 0
        self._names: dict[str, dict[str, str]] = {"agent": {}, "tool": {}}
        self._runs: Counter[tuple[str, str]] = Counter()
        self._edges: Counter[tuple[EdgeKind, str, str]] = Counter()
        self._undelivered: Counter[str] = Counter()

    def add(self, trace: Trace) -> None:
        self._trials += 1
        for span in trace.spans:
            if span.kind == "agent" or (span.kind == "tool" and span.runs):
                self._runs[span.kind, self._register(span.kind, span.name)] += span.runs or 1
            if span.kind == "handoff" and not span.runs:
                route = f"{span.agent or 'The crew'} → {span.name or '?'}"
                self._undelivered[f"{route}: {span.status}"] += 1
            elif span.kind in ("handoff", "tool") and span.runs and span.agent:
                kind: EdgeKind = "call" if span.kind == "tool" else "handoff"
                self._edges[kind, name_key(span.agent), name_key(span.name)] += span.runs
        for before, after in _successions(trace):
            self._edges["next", before, after] += 1

    def graph(self, coverage: Coverage | None) -> CrewGraph | None:
        """Lay out the graph, adding what `coverage` says never ran. Returns None with no agent."""
        for part in coverage.unexercised if coverage else ():
            if part.kind == "handoff":
                self._edges["handoff", name_key(part.sender or ""), name_key(part.name)] += 0
            elif part.kind != "step":
                self._register(part.kind, part.name)
        if not self._names["agent"]:
            return None
        agents = self._column("agent", list(self._names["agent"]), _AGENTS_X)
        tools = self._column("tool", self._tools_by_caller(), _TOOLS_X)
        edges = [
            self._edge(kind, agents[source], targets[target], times, len(agents))
            for (kind, source, target), times in self._edges.items()
            if source in agents and target in (targets := tools if kind == "call" else agents)
        ]
        return CrewGraph(
            nodes=[*agents.values(), *tools.values()],
            edges=edges,
            undelivered=self._undelivered.most_common(_MOST_NODES),
            trials=self._trials,
            hidden=sum(map(len, self._names.values())) - len(agents) - len(tools),
            height=_ROW * (max(len(agents), len(tools)) - 1) + _NODE_HEIGHT + 2,
        )

    def _register(self, kind: str, name: str) -> str:
        self._names[kind].setdefault(key := name_key(name), name)
        return key

    def _tools_by_caller(self) -> list[str]:
        """Order the tools by the agents that call them, so that few lines cross."""
        called = (
            tool
            for agent in self._names["agent"]
            for kind, caller, tool in self._edges
            if (kind, caller) == ("call", agent)
        )
        return list(dict.fromkeys([*called, *self._names["tool"]]))

    def _column(self, kind: str, keys: list[str], x: int) -> dict[str, GraphNode]:
        return {
            key: GraphNode(
                kind=kind,
                name=self._names[kind][key],
                remark=count(runs, "run") if (runs := self._runs[kind, key]) else "never ran",
                ran=bool(runs),
                x=x,
                y=1 + _ROW * place,
            )
            for place, key in enumerate(keys[:_MOST_NODES])
        }

    def _edge(
        self, kind: EdgeKind, source: GraphNode, target: GraphNode, times: int, agents: int
    ) -> GraphEdge:
        start, end = (node.y + _NODE_HEIGHT / 2 for node in (source, target))
        if kind == "call":
            left, right = source.x + _NODE_WIDTH, target.x
            middle = (left + right) / 2
            path = f"M{left} {start}C{middle} {start} {middle} {end} {right} {end}"
            x, y = left + 0.7 * (right - left), start + 0.84 * (end - start)
        else:
            # Arcs leave below a node's middle and arrive above it. Each kind of arc bends out by a
            # different distance, so that they do not overlap.
            start, end = start + 8, end - 8
            span = abs(target.y - source.y) / _ROW / max(agents - 1, 4)
            reach = 8 + 170 * span + 30 * (kind == "handoff") + 56 * (target.y <= source.y)
            bend = source.x - reach
            path = f"M{source.x} {start}C{bend:.0f} {start} {bend:.0f} {end} {target.x} {end}"
            x, y = source.x - 0.75 * reach, (start + end) / 2
        verb = {"handoff": "handed work to", "next": "was followed by", "call": "called"}[kind]
        return GraphEdge(
            kind=kind,
            title=f"{source.name} {verb} {target.name} {count(times, 'time')}",
            times=times,
            weight=round(1 + 2 * times / max(1, *self._edges.values()), 1),
            path=path,
            x=round(x),
            y=round(y),
        )


def _successions(trace: Trace) -> Iterator[tuple[str, str]]:
    """Yield the pairs of agents that worked one after another with no handoff between them."""
    for part in map(trace.during, trace.turns) if trace.turns else [trace]:
        inside: set[int | None] = set()
        outermost: list[Span] = []
        for span in part.spans:
            if span.kind == "agent" and span.parent not in inside:
                outermost.append(span)
            if span.kind == "agent" or span.parent in inside:
                inside.add(span.id)
        names = (name_key(agent.name) for agent in outermost)
        yield from ((before, after) for before, after in pairwise(names) if before != after)
