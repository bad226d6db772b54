"""Hearing CrewAI's events.

Handlers on CrewAI's bus run on a thread pool and finish out of order, and its parent ids go wrong
after a model error. So we tap `emit` itself, which runs in the thread that did the work.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from typing import Any

from ...recorder import SpanRecorder

_FAMILIES = ("agent", "crew", "flow", "knowledge", "llm", "llm_guardrail", "task", "tool_usage")
_NOT_IN_EVERY_VERSION = {"flow_failed"}


def listen(recorder: SpanRecorder, *listeners: object) -> None:
    """Each `on_` method of a listener is given the source and the event of that type."""
    handlers = {
        name.removeprefix("on_"): getattr(listener, name)
        for listener in listeners
        for name in vars(type(listener))
        if name.startswith("on_")
    }
    # What an event announces would go unseen if it were renamed, and so pass under `never`.
    if missing := sorted(handlers.keys() - event_types() - _NOT_IN_EVERY_VERSION):
        raise AttributeError(f"it has no event {missing[0]!r}")
    bus: Any = type(pkgutil.resolve_name("crewai.events.event_bus:crewai_event_bus"))
    emit = bus.emit

    @functools.wraps(emit)
    def tapped(instance: Any, source: Any, event: Any) -> Any:
        if handler := handlers.get(getattr(event, "type", "")):
            with recorder.reporting_faults():
                handler(source, event)
        return emit(instance, source, event)

    bus.emit = tapped


@functools.cache
def event_types() -> set[str]:
    modules = (importlib.import_module(f"crewai.events.types.{name}_events") for name in _FAMILIES)
    return {
        kind.model_fields["type"].default
        for module in modules
        for name, kind in vars(module).items()
        if name.endswith("Event") and "type" in getattr(kind, "model_fields", ())
    }
