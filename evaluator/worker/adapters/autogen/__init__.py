"""AutoGen AgentChat."""

from __future__ import annotations

import importlib
from pathlib import Path

from ...importing import import_if_there
from ...libraries import imported
from ..base import Adapter, Rig, Starter

_CLIENTS = ("autogen_ext.models.openai", "autogen_ext.models.anthropic")


class AutoGen(Adapter):
    title, distribution, module = "AutoGen AgentChat", "autogen-agentchat", "autogen_agentchat"
    tested = ("0.7", "0.7")
    environment = {"AUTOGEN_DISABLE_RUNTIME_TRACING": "true"}

    def warm_up(self, project: Path) -> None:
        for name in ("agents", "teams", "tools"):
            importlib.import_module(f"autogen_agentchat.{name}")
        import_if_there(*sorted(imported(project, project.rglob("*.py"), _CLIENTS)))
        import_if_there(f"{__name__}.calls", f"{__name__}.speakers")  # Once for all trials.

    def observe(self, rig: Rig) -> Starter:
        from .calls import Calls
        from .speakers import Speakers
        from .starter import Teams

        Calls(rig).install()
        Speakers(rig).install()
        return Teams()
