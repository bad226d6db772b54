"""Converts any of the crew's objects into data that can be written as JSON."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Mapping
from typing import Any

_MAX_DEPTH = 24


def to_jsonable(value: Any) -> Any:
    """Return the value as JSON data. This never raises, and cuts off cycles and deep nesting."""
    try:
        return _convert(value, ())
    except Exception:  # A faulty property or `__str__` in the user's code must not break the trial.
        return f"<{type(value).__name__}>"


def _convert(value: Any, inside: tuple[int, ...]) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None or isinstance(value, (bool, int)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if id(value) in inside or len(inside) > _MAX_DEPTH:
        return "…"
    inside = (*inside, id(value))
    if (fields := _fields(value)) is not None:
        return {_text(key): _convert(item, inside) for key, item in fields.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_convert(item, inside) for item in value]
    return _text(value)


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if hasattr(value, "model_dump"):
        return dict(value.model_dump(warnings=False))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def _text(value: Any) -> str:
    """Return the value as text, replacing lone surrogates, which UTF-8 cannot encode."""
    return str(value).encode(errors="replace").decode()
