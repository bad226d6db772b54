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
    given the trace does not count, since it may be another check that only asserts.
    """
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(check))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    if not isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return None
    last = function.body[-1]
    if not isinstance(last, ast.Return) or last.value is None:
        return None
    returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
    if any(value is None or ast.unparse(value) == "None" for value in returned):
        return None
    value = last.value.value if isinstance(last.value, ast.Await) else last.value
    given = [*value.args, *(k.value for k in value.keywords)] if isinstance(value, ast.Call) else []
    parameters = {argument.arg for argument in function.args.args}
    return ast.unparse(value) if parameters.isdisjoint(map(ast.unparse, given)) else None
