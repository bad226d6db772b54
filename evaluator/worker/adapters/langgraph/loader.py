"""Starts a graph, as the project's own code or LangGraph's server would, and reads its answer."""

from __future__ import annotations

import importlib
import inspect
import json
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...answer import EntryResult, LoadedEntry, output_text, run_to_completion
from ...arguments import MESSAGE, CaseInputs, quoted_names
from ...errors import CannotStartCrew
from ...importing import extend_path, import_file
from ...jsonable import to_jsonable
from ..base import EntryLoader, Instrumentation
from .pauses import GraphPauses
from .state import ANSWER_FIELDS, answer_text, context_fields, state_from

InMemorySaver: Any = pkgutil.resolve_name("langgraph.checkpoint.memory:InMemorySaver")
Pregel: Any = pkgutil.resolve_name("langgraph.pregel:Pregel")
StateGraph: Any = pkgutil.resolve_name("langgraph.graph:StateGraph")

_CONFIG = {"configurable": {"thread_id": "crewgate"}}
_DATABASES = ("langgraph.checkpoint.sqlite", "langgraph.checkpoint.postgres")
_WRAPPERS = ("wrap_model_call", "wrap_tool_call")


class LangGraphLoader(EntryLoader):
    """Runs an entry point that is a graph or `langgraph.json`, with the case's inputs as state."""

    def __init__(self, instrumentation: Instrumentation, pauses: GraphPauses) -> None:
        self._kickoffs, self._pauses = instrumentation.kickoffs, pauses
        self._threads = InMemorySaver()
        self._is_served = False
        """True for a graph of `langgraph.json`, which LangGraph's server runs asynchronously."""
        self._given: Mapping[str, Any] = {}
        self._earlier_answers: dict[str, str] = {}
        """The answer fields that the last turn left in the state, until a node writes them."""

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        graph = thing.compile() if isinstance(thing, StateGraph) else thing
        if not isinstance(graph, Pregel):
            return None
        state = state_from(graph, inputs.all, strict=inputs.left)
        context = {name: inputs.all[name] for name in context_fields(graph) & inputs.all.keys()}
        return LoadedEntry(start=lambda: self._answer(self._run(graph, state, context or None)))

    def _run(self, graph: Any, state: Any, context: dict[str, Any] | None) -> Any:
        """Run a graph to its end, resuming each pause with the next of the case's `answers`."""
        saver = type(graph.checkpointer)
        blocks = saver.__module__.startswith(_DATABASES) and not saver.__name__.startswith("Async")
        is_synchronous = blocks or (not self._is_served and _has_only_sync_middleware(graph))
        invoke = graph.invoke if is_synchronous else graph.ainvoke
        while True:
            final = run_to_completion(invoke(state, dict(_CONFIG), context=context))
            if not (graph.checkpointer and (resumption := self._pauses.answer(_CONFIG, final))):
                return final
            state = resumption.input

    def load_definition(self, file: Path, name: str, inputs: CaseInputs) -> LoadedEntry:
        place, _, attribute = _listed_graph(file, name).rpartition(":")
        source = (file.parent / place).resolve() if place.endswith(".py") else None
        extend_path(source, file.parent, file.parent)
        graph = getattr(
            import_file(source) if source else importlib.import_module(place), attribute
        )
        if not isinstance(graph, Pregel | StateGraph) and callable(graph):
            graph = run_to_completion(
                graph(*[dict(_CONFIG)][: len(inspect.signature(graph).parameters)])
            )
        graph = graph.compile() if isinstance(graph, StateGraph) else graph
        if not isinstance(graph, Pregel):
            raise CannotStartCrew(f"{file.name} lists a {type(graph).__name__}, not a graph.")
        # The server keeps each thread's state, so these graphs bring no checkpointer.
        graph = graph.copy({"checkpointer": graph.checkpointer or self._threads})
        self._is_served = True
        loaded = self.load_object(graph, inputs)
        assert loaded
        return loaded

    def kickoff(self, graph: Any, own: Any) -> Any:
        """Apply the case's inputs to the input of a graph that the user's code starts."""
        kickoffs = self._kickoffs
        with kickoffs.beginning():
            if kickoffs.inputs and isinstance(own, Mapping):
                ours = kickoffs.overlay(own)
                if kickoffs.begun and MESSAGE not in own:
                    # The first kickoff already sent the message.
                    ours.pop(MESSAGE, None)
                state = state_from(graph, ours, strict={})
                own = {**own, **state}
                if state:  # The message is the one input that the state holds under another name.
                    kickoffs.used |= {*state, MESSAGE}
        self._given = dict(own) if isinstance(own, Mapping) else self._given
        return own

    def node_wrote(self, fields: Iterable[str]) -> None:
        """Note that these fields of the state are the work of the current turn."""
        for name in fields:
            self._earlier_answers.pop(name, None)

    def answer(self, value: Any) -> EntryResult | None:
        source, state = self._kickoffs.last
        if isinstance(source, Pregel):
            # A function that returns only the text still leaves the final state for `result`.
            if isinstance(value, str):
                return EntryResult(value, state)
            if (
                isinstance(value, Mapping)
                and isinstance(state, Mapping)
                and value.keys() >= state.keys()
            ):
                return self._answer(value)
        if type(value).__module__.startswith("langchain_core.messages"):
            return EntryResult(
                answer_text({"messages": value}), state if isinstance(source, Pregel) else value
            )
        return None

    def _answer(self, state: Any) -> EntryResult:
        """Read the answer from a final state, leaving out unchanged inputs and old answers."""
        if not isinstance(state, Mapping):
            return EntryResult(answer_text(state) or output_text(state), state)
        given = self._earlier_answers | to_jsonable(self._given)
        self._earlier_answers = {
            name: state[name] for name in ANSWER_FIELDS if isinstance(state.get(name), str)
        }
        new = {k: v for k, v in state.items() if k not in given or to_jsonable(v) != given[k]}
        rest = output_text(new) if new and "messages" not in state else ""
        return EntryResult(answer_text(new) or rest, state)

    def is_kickoff(self, function: Any) -> bool:
        return isinstance(getattr(function, "__self__", None), Pregel)


def _has_only_sync_middleware(graph: Any) -> bool:
    """Return whether some middleware needs `invoke`, while no node or tool needs `ainvoke`."""
    nodes = [getattr(node, "bound", None) for node in graph.nodes.values()]
    tools = [tool for node in nodes for tool in getattr(node, "tools_by_name", {}).values()]
    if any(getattr(each, "func", True) is None for each in (*nodes, *tools)):  # It is only async.
        return False
    # A compiled agent does not list its middleware, so every class that was defined is asked.
    middleware = getattr(sys.modules.get("langchain.agents.middleware"), "AgentMiddleware", None)
    kinds = middleware.__subclasses__() if middleware else ()
    return any(
        hook in vars(kind) and f"a{hook}" not in vars(kind) for kind in kinds for hook in _WRAPPERS
    )


def _listed_graph(file: Path, name: str) -> str:
    try:
        graphs = dict(json.loads(file.read_text(encoding="utf-8-sig"))["graphs"])
    except (ValueError, LookupError, TypeError):
        raise CannotStartCrew(f"{file.name} is not JSON with a mapping under `graphs`.") from None
    name = name or (next(iter(graphs)) if len(graphs) == 1 else "")
    if name not in graphs:
        raise CannotStartCrew(
            f"{file.name} lists {quoted_names(graphs) or 'no graph'}. "
            f"Name one, as `crew: {file.name}:NAME`."
        )
    return str(graphs[name]["path"] if isinstance(graphs[name], dict) else graphs[name])
