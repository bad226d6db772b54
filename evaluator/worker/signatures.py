"""Reads which arguments a tool takes, from its schema or from its function."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from typing import Any


def parameters_in(schema: Any) -> tuple[str, ...]:
    """Return the argument names in a JSON Schema or a pydantic class, unless it accepts others."""
    if isinstance(schema, Mapping):
        names, is_open = list(schema.get("properties") or ()), schema.get("additionalProperties")
    else:
        fields = getattr(schema, "model_fields", None) or {}
        names = [*fields, *(field.alias for field in fields.values() if field.alias)]
        is_open = getattr(schema, "model_config", {}).get("extra") == "allow"
    return () if is_open or "kwargs" in names else tuple(names)


def defaults_in(schema: Any) -> tuple[tuple[str, Any], ...]:
    """Return the name and default of each argument whose default is a text, number or boolean."""
    if isinstance(schema, Mapping):
        rules = (schema.get("properties") or {}).items()
        pairs = [(name, rule.get("default")) for name, rule in rules if isinstance(rule, Mapping)]
    else:
        fields = getattr(schema, "model_fields", None) or {}
        pairs = [(name, field.default) for name, field in fields.items()]
    return tuple(
        (name, value)
        for name, value in pairs
        if type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value))
    )


def describe_misfit(
    function: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], *, partial: bool = False
) -> str | None:
    """Say why a function cannot take these arguments. With `partial`, some may be left out.

    A decorator's own signature is used, since it may supply arguments to the function inside it.
    """
    if not inspect.isroutine(function) or hasattr(function, "__signature__"):
        return None
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        (signature.bind_partial if partial else signature.bind)(*args, **kwargs)
    except TypeError as error:
        return str(error)
    except ValueError:  # A function that is written in C may have no signature.
        pass
    return None
