"""Finds a flow router's label that leads nowhere, after which the flow simply ends."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from typing import Any


def unheard_label(flow: Any, step: str, result: Any) -> str | None:
    """Return the label that a router returned, if no step of the flow listens for it."""
    routers, conditions = _wiring(flow)
    if step not in routers or result is None:
        return None
    result = getattr(result, "outcome", result)  # A step that asks for human feedback.
    label = str(result.value if isinstance(result, enum.Enum) else result)
    return None if label in set(_labels_in(conditions)) else label


def _wiring(flow: Any) -> tuple[list[str], list[Any]]:
    """Return the names of a flow's routers, and the conditions that its steps wait for.

    No version has a public way to ask an instance. 1.15 keeps them in `_definition`, and 1.9 and
    earlier in `_routers` and `_listeners`:
    https://github.com/crewAIInc/crewAI/blob/1.15.44/lib/crewai/src/crewai/flow/runtime/__init__.py
    """
    if definition := getattr(flow, "_definition", None):
        steps = definition.methods
        routers = [name for name, step in steps.items() if step.router]
        return routers, [[step.listen, step.start] for step in steps.values()]
    return list(getattr(flow, "_routers", ())), list(getattr(flow, "_listeners", {}).values())


def _labels_in(condition: Any) -> Iterator[str]:
    if isinstance(condition, str):
        yield condition
    elif isinstance(condition, Mapping):
        yield from _labels_in(list(condition.values()))
    elif isinstance(condition, list | tuple):
        for part in condition:
            yield from _labels_in(part)
