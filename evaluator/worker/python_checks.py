"""Recognises a Python check whose None is a test that came out false, and so is no pass."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from .returns import definition_of, final_value, returned_values


def returned_expression(check: Callable[..., Any]) -> str | None:
    """Return the expression that a check ends by returning, if a None must have come from there.

    `return re.search(...)` gives None when nothing is found, and that is not a pass. A call that is
    given the trace does not count, since it may be another check that only asserts. Nor does a call
    to a function that never returns a value.
    """
    if not ((function := definition_of(check)) and (value := final_value(function))):
        return None
    if isinstance(value, ast.Call):
        helper = definition_of(getattr(check, "__globals__", {}).get(ast.unparse(value.func)))
        if helper and returned_values(helper) <= {"None"}:
            return None
    given = [*value.args, *(k.value for k in value.keywords)] if isinstance(value, ast.Call) else []
    parameters = {argument.arg for argument in function.args.args}
    return ast.unparse(value) if parameters.isdisjoint(map(ast.unparse, given)) else None


def missed_its_return(check: Callable[..., Any]) -> bool:
    """Return whether a check's None means that it went past the `return True` at its end.

    It does not if the check can also pass by getting through an `assert`, or by returning None.
    """
    if not (function := definition_of(check)) or "None" in returned_values(function):
        return False
    last = function.body[-1]
    asserts = any(isinstance(node, (ast.Assert, ast.Raise)) for node in ast.walk(last))
    return "True" in returned_values(last) and not asserts
