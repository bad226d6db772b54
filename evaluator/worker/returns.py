"""Reads what a user's function returns from its source, to tell a missing value from no value."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from typing import Any

_TAKES_A_FIELD = re.compile(r".+\.(?:get|pop)|getattr|next")
_OUTPUT_OF_A_RUN = re.compile(r"\.(?:kickoff\w*|a?invoke|raw|pydantic|json_dict|final_output)\b")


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
    """Return the expression of the final `return`, unless another `return` gives None."""
    last = function.body[-1]
    while isinstance(last, (ast.Try, ast.With, ast.AsyncWith)):
        last = last.body[-1]
    if not isinstance(last, ast.Return) or "None" in returned_values(function):
        return None
    return last.value.value if isinstance(last.value, ast.Await) else last.value


def returns_an_answer(function: Any) -> bool:
    """Return whether a function's None is an answer that is missing.

    It is if the function ends by returning a field, as `return output.pydantic` does, or what a
    helper makes of a crew's output. Any other call does not count, since it may only print.
    """
    if not ((definition := definition_of(function)) and (value := final_value(definition))):
        return False
    value = _assigned(value, definition)
    if not isinstance(value, ast.Call):
        return isinstance(value, (ast.Attribute, ast.Subscript))
    name = ast.unparse(value.func)
    if _TAKES_A_FIELD.fullmatch(name):
        return True
    helper = definition_of(getattr(function, "__globals__", {}).get(name))
    results = returned_values(helper) if helper else set()
    given = (_assigned(node, definition) for node in ast.walk(value) if isinstance(node, ast.expr))
    return any(each != "None" and not each.startswith("print(") for each in results) and any(
        _OUTPUT_OF_A_RUN.search(ast.unparse(each)) for each in given
    )


def _assigned(value: ast.expr, function: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.expr:
    """Replace a variable with the expression that the function last assigned to it."""
    if not isinstance(value, ast.Name):
        return value
    assignments = (line for line in reversed(function.body) if isinstance(line, ast.Assign))
    return next((a.value for a in assignments if ast.unparse(a.targets[0]) == value.id), value)
