"""Tells a Python check that passed by returning nothing from one whose test came out as None."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable
from typing import Any


def returned_expression(check: Callable[..., Any]) -> str | None:
    """Return the expression that a check ends by returning, if a None must have come from there.

    `return re.search(...)` gives None when nothing is found, and that is not a pass. A call that is
    given the trace does not count, since it may be another check that only asserts. Nor does a call
    to a function that never returns a value.
    """
    if not (function := _definition(check)):
        return None
    last = function.body[-1]
    if not isinstance(last, ast.Return) or last.value is None:
        return None
    if "None" in _returned(function):
        return None
    value = last.value.value if isinstance(last.value, ast.Await) else last.value
    if isinstance(value, ast.Call):
        helper = _definition(getattr(check, "__globals__", {}).get(ast.unparse(value.func)))
        if helper and _returned(helper) <= {"None"}:
            return None
    given = [*value.args, *(k.value for k in value.keywords)] if isinstance(value, ast.Call) else []
    parameters = {argument.arg for argument in function.args.args}
    return ast.unparse(value) if parameters.isdisjoint(map(ast.unparse, given)) else None


def _definition(function: Any) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    return node if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else None


def _returned(function: ast.AST) -> set[str]:
    """Return the source of each value that the function returns."""
    returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
    return {ast.unparse(node.value) if node.value else "None" for node in returns}
