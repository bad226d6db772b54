"""Turning the crew's objects into JSON, whatever they are."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Mapping
from typing import Any

_DEEPEST = 24


def to_jsonable(value: Any) -> Any:
    try:
        return _plain(value, ())
    except Exception:  # A user's property or __str__ must not break the trial that we watch.
        return f"<{type(value).__name__}>"


def _plain(value: Any, inside: tuple[int, ...]) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None or isinstance(value, (bool, int)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if id(value) in inside or len(inside) > _DEEPEST:
        return "…"
    inside = (*inside, id(value))
    if (fields := _fields(value)) is not None:
        return {_text(key): _plain(item, inside) for key, item in fields.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_plain(item, inside) for item in value]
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
    """A lone surrogate cannot be written as UTF-8, so it is replaced here."""
    return str(value).encode(errors="replace").decode()
