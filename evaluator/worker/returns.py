"""Reads what a user's function returns from its source, to tell a missing value from no value."""

from __future__ import annotations

import ast
import inspect
import textwrap
from typing import Any


def definition_of(function: Any) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    """Parse a function's source, or return None if it has none."""
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    return node if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else None


def returned_values(function: ast.AST) -> set[str]:
    """Return the source of each value that the function returns."""
    returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
    return {ast.unparse(node.value) if node.value else "None" for node in returns}


def final_value(function: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.expr | None:
    """Return the expression of the last line's `return`, unless another `return` gives None."""
    last = function.body[-1]
    if not isinstance(last, ast.Return) or "None" in returned_values(function):
        return None
    return last.value.value if isinstance(last.value, ast.Await) else last.value


def returns_a_field(function: Any) -> bool:
    """Return whether a function ends by returning a field, as `return output.pydantic` does.

    Its None is then an answer that is missing. A call does not count, since it may only print.
    """
    if not (definition := definition_of(function)):
        return False
    value = final_value(definition)
    if isinstance(value, ast.Name):
        assignments = (line for line in reversed(definition.body) if isinstance(line, ast.Assign))
        name = value.id
        value = next((a.value for a in assignments if ast.unparse(a.targets[0]) == name), None)
    if isinstance(value, ast.Call):
        return isinstance(value.func, ast.Attribute) and value.func.attr == "get"
    return isinstance(value, (ast.Attribute, ast.Subscript))
