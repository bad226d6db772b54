"""Adapts LangGraph to crewgate, with the LangChain models and tools that its nodes use."""

from __future__ import annotations

import importlib
from pathlib import Path

from ...importing import import_if_available
from ...libraries import imported_libraries
from ..base import EntryLoader, FrameworkAdapter, Instrumentation

_PROVIDERS = ("langchain_openai", "langchain_anthropic", "langchain_google_genai")


class LangGraphAdapter(FrameworkAdapter):
    """Imports LangGraph, and installs the observers that trace it in each trial."""

    title, distribution, module = "LangGraph", "langgraph", "langgraph"
    companions = ("langchain.agents", "langgraph_supervisor", "langgraph_swarm", "deepagents")
    definitions = ("langgraph.json",)
    tested = ("1.0", "1.3")
    environment = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

    def warm_up(self, project: Path) -> None:
        importlib.import_module("langgraph.graph")
        wanted = imported_libraries(project, project.rglob("*.py"), (*self.companions, *_PROVIDERS))
        import_if_available("langgraph.prebuilt", "langgraph.checkpoint.memory", *sorted(wanted))
        # Importing our own modules now saves doing it again in every trial.
        import_if_available(f"{__name__}.calls")

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        from .calls import watch_models, watch_tools
        from .loader import LangGraphLoader
        from .nodes import NodeObserver
        from .pauses import GraphPauses

        pauses = GraphPauses(instrumentation)
        loader = LangGraphLoader(instrumentation, pauses)
        nodes = NodeObserver(instrumentation, loader, pauses)
        nodes.install()
        watch_models(instrumentation, nodes)
        watch_tools(instrumentation, nodes)
        return loader
