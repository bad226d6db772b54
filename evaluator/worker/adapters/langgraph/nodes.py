"""Records LangGraph's graphs and their nodes as spans.

A node is an agent, unless it only runs tools. A prebuilt agent is recorded as one agent, without
its inner nodes. An edge that is chosen while the graph runs is a handoff, and a fixed edge is not.
"""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass, field
from typing import Any

from ....trace.names import name_key
from ...interception import InterceptedCall, OnEnd, intercept
from ...recorder import OpenSpan
from ..base import Instrumentation
from .loader import LangGraphLoader, Pregel
from .state import answer_text

GraphBubbleUp: Any = pkgutil.resolve_name("langgraph.errors:GraphBubbleUp")
Send: Any = pkgutil.resolve_name("langgraph.types:Send")
# In LangGraph 1.0 to 1.3, a write to the channel `branch:to:NAME` is what starts that node:
# https://github.com/langchain-ai/langgraph/blob/main/libs/langgraph/langgraph/graph/state.py
_TO_NODE: str = pkgutil.resolve_name("langgraph.graph.state:_CHANNEL_BRANCH_TO").format("")

_PREBUILT = ("langchain.agents", "langgraph.prebuilt.chat_agent_executor")
_UNNAMED = "LangGraph"
_HIDDEN = "__"


@dataclass(eq=False)
class _GraphRun:
    """What is known about one call of a graph while it runs."""

    graph: Any
    is_agent: bool
    state: Any = None
    """The graph's final state, whichever stream mode its caller chose."""
    sent: dict[str, list[tuple[OpenSpan, Any]]] = field(default_factory=dict)
    """For each node, the spans of the nodes that routed to it, with the `Send` if they used one."""


class NodeObserver:
    """Opens a span for each run of a graph and of its nodes, and finds their handoffs."""

    def __init__(self, instrumentation: Instrumentation, loader: LangGraphLoader) -> None:
        self._instrumentation, self._loader = instrumentation, loader
        self._runs: dict[OpenSpan, _GraphRun] = {}

    def install(self) -> None:
        recorder = self._instrumentation.recorder
        intercept(
            recorder, pkgutil.resolve_name("langgraph.graph:StateGraph"), "compile", self._compile
        )
        for name in ("stream", "astream"):
            intercept(recorder, Pregel, name, self._graph)
        # Callbacks say that a node ran, but not which of its writes chose the next one. So
        # wrap the private functions through which LangGraph 1.0 to 1.3 run every node:
        # https://github.com/langchain-ai/langgraph/blob/main/libs/langgraph/langgraph/pregel/_runner.py
        for name in ("run_with_retry", "arun_with_retry"):
            intercept(recorder, pkgutil.resolve_name("langgraph.pregel._runner"), name, self._node)

    @property
    def run_here(self) -> _GraphRun | None:
        return self._runs.get(self._instrumentation.recorder.current)  # type: ignore[arg-type]

    def _compile(self, _: InterceptedCall) -> OnEnd:
        return lambda graph, error: None if error else self._declare(graph)

    def _declare(self, graph: Any) -> None:
        if not _is_prebuilt(graph):
            for name in (name for name in graph.nodes if not name.startswith(_HIDDEN)):
                self._instrumentation.recorder.declare(
                    "step" if _runs_tools(graph, name) else "agent", name
                )
        elif graph.name != _UNNAMED:
            self._instrumentation.recorder.declare("agent", graph.name)

    def _graph(self, call: InterceptedCall) -> OnEnd:
        recorder, handoff_tracker, graph = (
            self._instrumentation.recorder,
            self._instrumentation.handoff_tracker,
            call.args[0],
        )
        outermost = not self._instrumentation.kickoffs.is_nested
        if outermost:
            call.set(1, "input", self._loader.kickoff(graph, call.get(1, "input")))
        run, node = _GraphRun(graph, _is_prebuilt(graph)), recorder.current
        name = graph.name if graph.name != _UNNAMED else None
        merged = run.is_agent and self._is_the_node(node, graph, name)
        if node and merged:
            span = node
        else:
            name = name or ("agent" if run.is_agent else None)
            kind: Any = "agent" if run.is_agent else "flow"
            span = handoff_tracker.begin(
                kind, name or "graph", call.get(1, "input"), called_as=name
            )
            if run.is_agent:
                recorder.declare("agent", span.name)
        self._runs[span] = run

        def end(_: Any, error: BaseException | None) -> None:
            self._runs.pop(span, None)
            if not merged:
                handoff_tracker.finish(span, answer_text(run.state), _fault(error))
            if outermost:
                self._instrumentation.kickoffs.last = (graph, run.state)

        return end

    def _is_the_node(self, node: OpenSpan | None, graph: Any, name: str | None) -> bool:
        """Return whether a prebuilt agent shares the span of the node that holds or calls it."""
        if not node or node.kind != "agent" or node in self._runs:
            return False
        if name and node.key is graph:
            self._instrumentation.recorder.declare("agent", node.name, name)
        return not name or node.key is graph or name_key(name) == name_key(node.name)

    def _node(self, call: InterceptedCall) -> OnEnd | None:
        task, handoff_tracker = call.args[0], self._instrumentation.handoff_tracker
        around = (self._runs.get(span) for span in self._instrumentation.recorder.enclosing())
        run = next(filter(None, around), None)
        if not run or run.is_agent or task.name.startswith(_HIDDEN):
            return None
        senders = _take_senders(run, task)
        # Routing to the node that runs a model's tool calls is not a handoff, even if the user
        # wrote that node.
        asked = [
            call
            for sender in senders
            for call in self._instrumentation.tools.waiting(sender, "tool")
        ]
        if _runs_tools(run.graph, task.name) or any(
            self._instrumentation.tools.knows(c.name) for c in asked
        ):
            span = handoff_tracker.begin("step", task.name, None)
        else:
            span = handoff_tracker.begin("agent", task.name, task.input, senders=senders)
            span.key = getattr(run.graph.nodes.get(task.name), "bound", None)
            self._instrumentation.recorder.declare("agent", task.name)

        def end(result: Any, error: BaseException | None) -> None:
            # When a tool routes to another node, the sender is the agent that called the tool.
            sender = span if span.kind == "agent" else next(iter(senders), None)
            for target, send in _chosen(run.graph, task) if sender else ():
                run.sent.setdefault(target, []).append((sender, send))  # type: ignore[arg-type]
            handoff_tracker.finish(span, _update(result, task.writes), _fault(error))

        return end


def _take_senders(run: _GraphRun, task: Any) -> list[OpenSpan]:
    """Remove and return the nodes that routed to this task.

    Each `Send` starts a task of its own, whereas several edges into a node start only one.
    """
    waiting = run.sent.get(task.name, [])
    pushed = any("push" in trigger for trigger in task.triggers)
    taken = [entry for entry in waiting if (entry[1] is not None) == pushed]
    taken = taken[:1] if pushed else taken
    for entry in taken:
        waiting.remove(entry)
    return list(dict.fromkeys(sender for sender, _ in taken))


def _chosen(graph: Any, task: Any) -> list[tuple[str, Any]]:
    """Return the nodes that a task routed to at run time, each with its `Send` if it used one."""
    fixed = getattr(getattr(graph, "builder", None), "edges", ())
    chosen = []
    for channel, value in task.writes:
        target = channel.removeprefix(_TO_NODE)
        if isinstance(value, Send):
            chosen.append((value.node, value))
        elif target != channel and (task.name, target) not in fixed:
            chosen.append((target, None))
    return chosen


def _update(result: Any, writes: Any) -> Any:
    """Return what a node said or changed in the state, or None if it only routed."""
    if result is None:
        return None
    changes = {c: value for c, value in writes if not c.startswith((_HIDDEN, "branch:", "join:"))}
    if changes.keys() == {"messages"}:
        return answer_text(changes)
    return changes or None


def _is_prebuilt(graph: Any) -> bool:
    functions = (getattr(node.bound, "func", None) for node in graph.nodes.values())
    return any(str(getattr(f, "__module__", "")).startswith(_PREBUILT) for f in functions)


def _runs_tools(graph: Any, name: str) -> bool:
    bound = getattr(graph.nodes.get(name), "bound", None)
    kind = type(getattr(bound, "runnable", bound))  # It may have fallbacks.
    # Compare by name: `langgraph.prebuilt` is a separate package, and its version may not be
    # importable beside this one.
    return any(base.__name__ == "ToolNode" for base in kind.__mro__)


def _fault(error: BaseException | None) -> BaseException | None:
    """Return the error, unless it only signals a jump to the parent graph or a pause."""
    return None if isinstance(error, GraphBubbleUp) else error
