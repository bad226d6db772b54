"""LangGraph, and the LangChain models and tools that its nodes use."""

from __future__ import annotations

import importlib
from pathlib import Path

from ...importing import import_if_available
from ...libraries import imported_libraries
from ..base import EntryLoader, FrameworkAdapter, Instrumentation

_PROVIDERS = ("langchain_openai", "langchain_anthropic", "langchain_google_genai")


class LangGraphAdapter(FrameworkAdapter):
    title, distribution, module = "LangGraph", "langgraph", "langgraph"
    companions = ("langchain.agents", "langgraph_supervisor", "langgraph_swarm", "deepagents")
    definitions = ("langgraph.json",)
    tested = ("1.0", "1.3")
    environment = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

    def warm_up(self, project: Path) -> None:
        importlib.import_module("langgraph.graph")
        wanted = imported_libraries(project, project.rglob("*.py"), (*self.companions, *_PROVIDERS))
        import_if_available("langgraph.prebuilt", "langgraph.checkpoint.memory", *sorted(wanted))
        import_if_available(
            f"{__name__}.calls"
        )  # With the rest of this package, once for all trials.

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        from .calls import watch_models, watch_tools
        from .nodes import NodeObserver
        from .starter import LangGraphStarter

        graphs = LangGraphStarter(instrumentation)
        nodes = NodeObserver(instrumentation, graphs)
        nodes.install()
        watch_models(instrumentation, nodes)
        watch_tools(instrumentation)
        return graphs
