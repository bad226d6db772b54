"""Adapts the OpenAI Agents SDK to crewgate.

The SDK's own tracing is not used, since a project can switch that off in three ways.
"""

from __future__ import annotations

import pkgutil
from pathlib import Path
from typing import Any

from ...importing import import_if_available
from ..base import EntryLoader, FrameworkAdapter, Instrumentation


class AgentsSdkAdapter(FrameworkAdapter):
    """Imports the OpenAI Agents SDK, and installs the observers that trace it in each trial."""

    title, distribution, module = "OpenAI Agents SDK", "openai-agents", "agents"
    tested = ("0.28", "0.28")

    def warm_up(self, project: Path) -> None:
        super().warm_up(project)
        import_if_available("openai.resources.responses", "agents.decorators", f"{__name__}.runs")

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        from .loader import AgentsSdkLoader
        from .runs import AgentRunObserver
        from .tools import watch_guardrails, watch_tools

        # The exporter would upload every trace to api.openai.com, whatever the base URL is.
        exporter: Any = pkgutil.resolve_name("agents.tracing.processors:BackendSpanExporter")
        exporter.export = lambda *args, **kwargs: None
        pkgutil.resolve_name("agents:set_trace_processors")([])
        watch_tools(instrumentation)
        watch_guardrails(instrumentation)
        AgentRunObserver(instrumentation).install()
        return AgentsSdkLoader()
