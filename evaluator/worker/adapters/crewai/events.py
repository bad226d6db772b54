"""Delivers CrewAI's events to the adapter's listeners.

Handlers on CrewAI's event bus run on a thread pool and finish out of order, and the bus's parent
ids are wrong after a model error. So this module wraps `emit` itself, which runs on the thread that
did the work:
https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/events/event_bus.py
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from typing import Any

from ...recorder import SpanRecorder
from . import legacy

_FAMILIES = (
    "agent",
    "crew",
    "flow",
    "knowledge",
    "llm",
    "llm_guardrail",
    "memory",
    "task",
    "tool_usage",
)
_NOT_IN_EVERY_VERSION = {
    "flow_failed",
    "flow_paused",
    "method_execution_paused",
    "memory_retrieval_failed",
}


def listen(recorder: SpanRecorder, *listeners: object) -> None:
    """Call each listener's `on_TYPE` method with the source and the event, for every such event."""
    handlers = {
        name.removeprefix("on_"): getattr(listener, name)
        for listener in listeners
        for name in vars(type(listener))
        if name.startswith("on_")
    }

    def notify(source: Any, event: Any) -> None:
        if handler := handlers.get(getattr(event, "type", "")):
            with recorder.reporting_faults():
                handler(source, event)

    if legacy.is_installed():
        legacy.send_events_to(notify)
        return
    # If an event were renamed, what it announces would go untraced and `never` would pass.
    if missing := sorted(handlers.keys() - event_types() - _NOT_IN_EVERY_VERSION):
        raise AttributeError(f"it has no event {missing[0]!r}")
    bus: Any = type(pkgutil.resolve_name("crewai.events.event_bus:crewai_event_bus"))
    emit = bus.emit

    @functools.wraps(emit)
    def emit_and_notify(instance: Any, source: Any, event: Any) -> Any:
        notify(source, event)
        return emit(instance, source, event)

    bus.emit = emit_and_notify


@functools.cache
def event_types() -> set[str]:
    """Return the types of the events that the installed CrewAI defines."""
    modules = (importlib.import_module(f"crewai.events.types.{name}_events") for name in _FAMILIES)
    return {
        kind.model_fields["type"].default
        for module in modules
        for name, kind in vars(module).items()
        if name.endswith("Event") and "type" in getattr(kind, "model_fields", ())
    }
