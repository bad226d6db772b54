"""Support for CrewAI 0.100 to 0.201, whose events are elsewhere, incomplete or missing.

The adapter's listeners are written for the events of 0.203 and later. This package gives them the
same events on older releases. Those releases will never change, so it goes by version number.
"""

from __future__ import annotations

import functools
import importlib.metadata
import os
import pkgutil
from typing import Any

from ...base import major_minor
from .method_events import EventHandler, MethodEvents

_FIRST_CURRENT = (0, 203)
_EVENTS_PACKAGE = (0, 177)
"""The event bus moved to `crewai.events`, and guardrails were announced before they ran."""
_COMPLETE_EVENTS = (0, 126)
"""Every tool call was announced with its result, and so was every knowledge search."""
_STANDALONE_AGENTS = (0, 114)
"""`Agent.kickoff`, `BaseLLM` and `CREWAI_DISABLE_TELEMETRY` were added."""
_EVENT_BUS = (0, 105)
"""The event bus was added, and a flow's inputs moved from `kickoff` to `kickoff_async`."""


@functools.cache
def _release() -> tuple[int, ...]:
    return major_minor(importlib.metadata.version("crewai"))


def is_installed() -> bool:
    """Whether the project's CrewAI is one of the releases that this package is for."""
    return _release() < _FIRST_CURRENT


def flow_kickoff_method() -> str:
    """Return the name of the method of `Flow` that reads a kickoff's inputs."""
    return "kickoff" if _release() < _EVENT_BUS else "kickoff_async"


def agents_can_kick_off() -> bool:
    """Whether an agent can run by itself, outside a crew."""
    return _release() >= _STANDALONE_AGENTS


def base_model_class() -> Any:
    """Return the class that a user's own model class inherits from."""
    has_base = _release() >= _STANDALONE_AGENTS
    return pkgutil.resolve_name("crewai.llms.base_llm:BaseLLM" if has_base else "crewai.llm:LLM")


def disable_telemetry() -> None:
    """Switch off telemetry where the only switch is the one for all of OpenTelemetry."""
    if _release() < _STANDALONE_AGENTS:
        os.environ["OTEL_SDK_DISABLED"] = "true"


def send_events_to(handle: EventHandler) -> None:
    """Call `handle` with each event that a current release would emit."""
    methods = MethodEvents(handle)
    replaced: tuple[str, ...] = ()
    if _release() < _EVENTS_PACKAGE:
        methods.announce_guardrails()
        replaced += ("llm_guardrail_started", "llm_guardrail_completed")
    if _release() < _COMPLETE_EVENTS:
        methods.announce_tools()
        methods.announce_knowledge_searches()
        replaced += ("tool_usage_", "knowledge_search_")
    if _release() < _EVENT_BUS:
        methods.announce_crews()
        methods.announce_flows()
        methods.announce_model_calls()
    else:
        _forward_bus_events(handle, replaced)


def _forward_bus_events(handle: EventHandler, except_prefixes: tuple[str, ...]) -> None:
    moved = _release() >= _EVENTS_PACKAGE
    module = "crewai.events.event_bus" if moved else "crewai.utilities.events.crewai_event_bus"
    bus: Any = pkgutil.resolve_name(f"{module}:CrewAIEventsBus")
    emit = bus.emit

    @functools.wraps(emit)
    def forwarding(instance: Any, source: Any, event: Any) -> Any:
        if not getattr(event, "type", "").startswith(except_prefixes):
            handle(source, event)
        return emit(instance, source, event)

    bus.emit = forwarding
