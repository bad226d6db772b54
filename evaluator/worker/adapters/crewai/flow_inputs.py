"""Works out what a flow was given to work on, which tells a retry from the next item of a batch.

Code may pass an item to `kickoff`, set it on the flow's state, or keep it in an attribute.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...jsonable import to_jsonable
from .inputs import state_of

_CONTAINERS = (list, dict, set)


class FlowInputs:
    """Remembers what each flow started with, and how it stood when it crashed."""

    def __init__(self) -> None:
        self._at_start: dict[int, dict[str, Any]] = {}
        self._at_crash: dict[int, dict[str, Any]] = {}

    def at_start(self, flow: Any, inputs: Mapping[str, Any] | None) -> Any:
        """Return the kickoff's inputs, with whatever else the caller has set on the flow."""
        key, given = id(flow), _values_set_on(flow)
        # If the caller changed nothing after a crash, the differences are the flow's own doing.
        if self._at_crash.pop(key, None) != given or key not in self._at_start:
            self._at_start[key] = given
        return {**self._at_start[key], **(inputs or {})} or inputs

    def crashed(self, flow: Any) -> None:
        self._at_crash[id(flow)] = _values_set_on(flow)


def _values_set_on(flow: Any) -> dict[str, Any]:
    values = {**_own_attributes(flow), **_state_values(state_of(flow))}
    return {name: to_jsonable(value) for name, value in values.items() if name != "id"}


def _state_values(state: Any) -> dict[str, Any]:
    """Return the fields that are not at their defaults, nor made anew each time as a date is."""
    if isinstance(state, Mapping):
        return dict(state)
    values = dict(getattr(state, "model_extra", None) or {})
    for name, field in getattr(type(state), "model_fields", {}).items():
        value = getattr(state, name, None)
        if field.default_factory:
            is_set = isinstance(value, _CONTAINERS) and bool(value)
        else:
            is_set = to_jsonable(value) != to_jsonable(field.default)
        if is_set:
            values[name] = value
    return values


def _own_attributes(flow: Any) -> dict[str, Any]:
    """Return the plain data in attributes that the user's class added to CrewAI's."""
    base = next(kind for kind in type(flow).__mro__ if kind.__module__.startswith("crewai."))
    inherited = {*dir(base), *getattr(base, "model_fields", ())}
    attributes = {**vars(flow), **(getattr(flow, "__pydantic_extra__", None) or {})}
    return {
        name: value
        for name, value in attributes.items()
        if type(value) in (str, int, *_CONTAINERS) and name not in inherited and name[0] != "_"
    }
