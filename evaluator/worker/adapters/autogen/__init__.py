"""Adapts AutoGen AgentChat to crewgate."""

from __future__ import annotations

import importlib
from pathlib import Path

from ...importing import import_if_available
from ...libraries import imported_libraries
from ..base import EntryLoader, FrameworkAdapter, Instrumentation

_CLIENTS = ("autogen_ext.models.openai", "autogen_ext.models.anthropic")


class AutoGenAdapter(FrameworkAdapter):
    """Imports AutoGen AgentChat, and installs the observers that trace it in each trial."""

    title, distribution, module = "AutoGen AgentChat", "autogen-agentchat", "autogen_agentchat"
    tested = ("0.7", "0.7")
    environment = {"AUTOGEN_DISABLE_RUNTIME_TRACING": "true"}

    def warm_up(self, project: Path) -> None:
        for name in ("agents", "teams", "tools"):
            importlib.import_module(f"autogen_agentchat.{name}")
        import_if_available(*sorted(imported_libraries(project, project.rglob("*.py"), _CLIENTS)))
        # Importing our own modules now saves doing it again in every trial.
        import_if_available(*(f"{__name__}.{name}" for name in ("calls", "selector", "speakers")))

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        from .calls import AutoGenCallObserver
        from .loader import AutoGenLoader
        from .selector import watch_selectors
        from .speakers import SpeakerObserver

        AutoGenCallObserver(instrumentation).install()
        SpeakerObserver(instrumentation).install()
        watch_selectors(instrumentation.recorder)
        return AutoGenLoader()
