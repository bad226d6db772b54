"""Records LangGraph's graphs and their nodes as spans.

A node is an agent, unless it only runs tools. A prebuilt agent is recorded as one agent, without
its inner nodes. An edge that is chosen while the graph runs is a handoff, and a fixed edge is not.
"""

from __future__ import annotations

import pkgutil
import re
from dataclasses import dataclass, field
from typing import Any

from ....trace.names import name_key
from ...interception import InterceptedCall, OnEnd, intercept
from ...recorder import OpenSpan
from ..base import Instrumentation
from .loader import LangGraphLoader, Pregel, StateGraph
from .pauses import Command, GraphInterrupt, GraphPauses, is_resumption, thread_of
from .state import answer_text

GraphBubbleUp: Any = pkgutil.resolve_name("langgraph.errors:GraphBubbleUp")
Send: Any = pkgutil.resolve_name("langgraph.types:Send")
# In LangGraph 1.0 to 1.3, a write to the channel `branch:to:NAME` is what starts that node:
# https://github.com/langchain-ai/langgraph/blob/main/libs/langgraph/langgraph/graph/state.py
_TO_NODE: str = pkgutil.resolve_name("langgraph.graph.state:_CHANNEL_BRANCH_TO").format("")

_PREBUILT = ("langchain.agents", "langgraph.prebuilt.chat_agent_executor")
# What `create_react_agent` answers in its model's place when it nears the recursion limit, and what
# LangChain's middleware answers at a limit on calls or when its retries are used up.
_GAVE_UP = re.compile(
    r"Sorry, need more steps to process this request\.|Model call limits exceeded: "
    r"|Model call failed after \d+ attempt|(?:'\S+' tool|Tool) call limit reached: "
)
_UNNAMED = "LangGraph"
_HIDDEN = "__"
_START = "__start__"


@dataclass(eq=False)
class _GraphRun:
    """What is known about one call of a graph while it runs."""

    graph: Any
    is_agent: bool
    identity: object
    """What a later call has in common with this one if it resumes it."""
    state: Any = None
    """The graph's final state, whichever stream mode its caller chose."""
    sent: dict[str, list[tuple[OpenSpan, Any]]] = field(default_factory=dict)
    """For each node, the spans of the nodes that routed to it, with the `Send` if they used one."""
    span: OpenSpan | None = None
    caller: OpenSpan | None = None
    """The span that was current when the graph was called."""
    is_paused: bool = False
    paused_nodes: dict[str, tuple[OpenSpan, list[OpenSpan]]] = field(default_factory=dict)
    """The span and the senders of each node that called `interrupt()`, by the id of its task."""


class NodeObserver:
    """Opens a span for each run of a graph and of its nodes, and finds their handoffs."""

    def __init__(
        self, instrumentation: Instrumentation, loader: LangGraphLoader, pauses: GraphPauses
    ) -> None:
        self._recorder, self._tools = instrumentation.recorder, instrumentation.tools
        self._tracker, self._kickoffs = instrumentation.handoff_tracker, instrumentation.kickoffs
        self._loader, self._pauses = loader, pauses
        self._runs: dict[OpenSpan | None, _GraphRun] = {}
        self._paused_runs: dict[object, _GraphRun] = {}
        self._jumps: dict[OpenSpan | None, list[str]] = {}
        """For each running node, where its tools have asked it to go next."""

    def install(self) -> None:
        recorder = self._recorder
        intercept(recorder, StateGraph, "compile", self._compile)
        for name in ("stream", "astream"):
            intercept(recorder, Pregel, name, self._graph)
        # Callbacks say that a node ran, but not which of its writes chose the next one. So
        # wrap the private functions through which LangGraph 1.0 to 1.3 run every node:
        # https://github.com/langchain-ai/langgraph/blob/main/libs/langgraph/langgraph/pregel/_runner.py
        for name in ("run_with_retry", "arun_with_retry"):
            intercept(recorder, pkgutil.resolve_name("langgraph.pregel._runner"), name, self._node)
        # A stop at a breakpoint leaves no mark in what `invoke` returns. In LangGraph 1.0 to 1.3
        # it passes through this private method:
        # https://github.com/langchain-ai/langgraph/blob/main/libs/langgraph/langgraph/pregel/_loop.py
        loop = pkgutil.resolve_name("langgraph.pregel._loop:PregelLoop")
        intercept(recorder, loop, "_suppress_interrupt", self._loop_ends)
        # Every node's writes pass through this one, even those of a cached node, which never runs.
        intercept(recorder, loop, "output_writes", self._node_writes)

    @property
    def run_here(self) -> _GraphRun | None:
        return self._runs.get(self._recorder.current)

    def expect_jump(self, result: Any) -> None:
        """Note a tool's `Command`, which is obeyed only if the tool's node returns it."""
        if isinstance(result, Command) and isinstance(result.goto, str):
            self._jumps.setdefault(self._recorder.current, []).append(result.goto)

    def _enclosing_run(self) -> _GraphRun | None:
        return next(filter(None, map(self._runs.get, self._recorder.enclosing())), None)

    def _compile(self, _: InterceptedCall) -> OnEnd:
        return lambda graph, error: None if error else self._declare(graph)

    def _declare(self, graph: Any) -> None:
        if not _is_prebuilt(graph):
            for name in (name for name in graph.nodes if not name.startswith(_HIDDEN)):
                self._recorder.declare("step" if _runs_tools(graph, name) else "agent", name)
        elif graph.name != _UNNAMED:
            self._recorder.declare("agent", graph.name)

    def _graph(self, call: InterceptedCall) -> OnEnd:
        graph, config, caller = call.args[0], call.get(2, "config"), self._recorder.current
        outermost = not self._kickoffs.is_nested
        if outermost:
            call.set(1, "input", self._loader.kickoff(graph, call.get(1, "input")))
        given, is_subgraph = call.get(1, "input"), self._enclosing_run() is not None
        # A subgraph is resumed by running the node that called it again, with the same input.
        thread = thread_of(config, graph.config)
        identity = (caller if is_subgraph else None, graph.name, thread)
        paused = self._paused_runs.pop(identity, None)
        if is_resumption(given):
            self._pauses.resumed(thread)
        elif not is_subgraph:
            paused = None
        run = _GraphRun(graph, _is_prebuilt(graph), identity, caller=caller)
        run.sent = paused.sent if paused else {}
        shares_span = run.is_agent and self._is_the_node(caller, graph)
        if caller and shares_span:
            span = caller
        elif paused and paused.span and paused.caller is caller:
            span, run.paused_nodes = self._tracker.resume(paused.span), paused.paused_nodes
        else:
            span = self._begin_graph(run, given)
            self._kickoffs.note_context(span, call.kwargs.get("context"))
        run.span, self._runs[span] = span, run

        def end(_: Any, error: BaseException | None) -> None:
            if self._runs.get(span) is not run:
                return  # Its caller stopped reading at the pause, and has resumed it already.
            del self._runs[span]
            if not shares_span:
                self._end(span, answer_text(run.state), _fault(error), paused=run.is_paused)
            if outermost:
                self._kickoffs.last = (graph, run.state)

        return end

    def _begin_graph(self, run: _GraphRun, given: Any) -> OpenSpan:
        name = _own_name(run.graph)
        if not run.is_agent:
            return self._tracker.begin("flow", name or "graph", given, called_as=name)
        name = name or "agent"
        self._recorder.declare("agent", name)
        return self._tracker.begin("agent", name, given, called_as=name)

    def _is_the_node(self, node: OpenSpan | None, graph: Any) -> bool:
        """Return whether a prebuilt agent shares the span of the node that holds or calls it."""
        if not node or node.kind != "agent" or node in self._runs:
            return False
        name = _own_name(graph)
        if name and node.key is graph:
            self._recorder.declare("agent", node.name, name)
        return not name or node.key is graph or name_key(name) == name_key(node.name)

    def _loop_ends(self, call: InterceptedCall) -> None:
        loop, _, error = call.args[:3]
        is_paused = isinstance(error, GraphInterrupt) and self._pauses.at_breakpoint(loop)
        if is_paused and (run := self.run_here):
            self._keep_for_resuming(run)

    def _node_writes(self, call: InterceptedCall) -> None:
        self._loader.node_wrote(channel for channel, _ in call.get(2, "writes"))

    def _keep_for_resuming(self, run: _GraphRun) -> None:
        run.is_paused = True
        self._paused_runs[run.identity] = run

    def _node(self, call: InterceptedCall) -> OnEnd | None:
        task, run = call.args[0], self._enclosing_run()
        if not run:
            return None

        def end_unrecorded(_: Any, error: BaseException | None) -> None:
            is_the_start = task.name == _START and not run.is_agent
            if not self._has_paused(run, task, error) and is_the_start and run.span:
                self._route(run, run.span, task, [])

        if run.is_agent or task.name.startswith(_HIDDEN):
            return end_unrecorded
        span, senders = self._begin_node(run, task)
        # The nodes of one superstep cannot see each other's work, even if one happens to end first.
        if task.name in run.graph.nodes:
            self._recorder.update(span, parallel_group=task.config["metadata"]["langgraph_step"])

        def end(result: Any, error: BaseException | None) -> None:
            # When a tool routes to another node, the sender is the agent that called the tool.
            if sender := span if span.kind == "agent" else next(iter(senders), None):
                self._route(run, sender, task, [] if error else self._jumps.pop(span, []))
            if paused := self._has_paused(run, task, error):
                run.paused_nodes[task.id] = span, senders
            self._end(span, _update(result, task.writes), _fault(error), paused=paused)

        return end

    def _has_paused(self, run: _GraphRun, task: Any, error: BaseException | None) -> bool:
        """Return whether a node called `interrupt()`, and if so keep its run for resuming."""
        if interrupted := isinstance(error, GraphInterrupt):
            self._pauses.interrupted(task.config, error)
            self._keep_for_resuming(run)
        return interrupted

    def _route(self, run: _GraphRun, sender: OpenSpan, task: Any, jumps: list[str]) -> None:
        """Note where a node sent the work. `jumps` are where its tools asked for it to go."""
        for target, send in _chosen(run.graph, task):
            run.sent.setdefault(target, []).append((sender, send))
            if target not in run.graph.nodes and not target.startswith(_HIDDEN):
                self._reject(run, sender, target, "the graph has no such node")
        next_nodes = {target for target, _ in _chosen(None, task)}  # Fixed edges count too.
        for jump in (each for each in jumps if each in run.graph.nodes and each not in next_nodes):
            self._reject(run, sender, jump, f"{task.name} dropped the tool's Command")

    def _reject(self, run: _GraphRun, sender: OpenSpan, target: str, why: str) -> None:
        """Record a jump that never happens, for which LangGraph gives at most a warning."""
        offered = [name for name in run.graph.nodes if not name.startswith(_HIDDEN)]
        details = {"name": target, "offered": offered, "error": why, "final": True}
        self._recorder.add(
            "handoff", within=sender, agent=sender.name, status="rejected", **details
        )

    def _begin_node(self, run: _GraphRun, task: Any) -> tuple[OpenSpan, list[OpenSpan]]:
        """Open a node's span, and return it with the spans of the nodes that routed to it."""
        if paused := run.paused_nodes.pop(task.id, None):
            self._tracker.resume(paused[0])
            return paused
        senders = _take_senders(run, task)
        # Routing to the node that runs a model's tool calls is not a handoff, even if the user
        # wrote that node.
        asked = [call for sender in senders for call in self._tools.waiting(sender, "tool")]
        if _runs_tools(run.graph, task.name) or any(self._tools.knows(c.name) for c in asked):
            return self._tracker.begin("step", task.name, None), senders
        span = self._tracker.begin("agent", task.name, task.input, senders=senders)
        # A `Send` may pass on more than the node then shows to its model.
        if any("push" in trigger for trigger in task.triggers):
            self._tracker.note_payload(span, task.input)
        span.key = getattr(run.graph.nodes.get(task.name), "bound", None)
        self._recorder.declare("agent", task.name)
        return span, senders

    def _end(
        self, span: OpenSpan, output: Any, error: BaseException | None, *, paused: bool
    ) -> None:
        if isinstance(output, str) and _GAVE_UP.match(output):
            error = error or RuntimeError(f"it was stopped before it could answer: {output}")
        if paused and not error:
            self._tracker.suspend(span)
        else:
            self._tracker.finish(span, output, error)


def _own_name(graph: Any) -> str | None:
    return None if graph.name == _UNNAMED else str(graph.name)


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
