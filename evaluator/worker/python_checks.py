"""Recognises a Python check that passed by a slip: a test that was None, or a misspelt name."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from ..trace import Kind, Span, Trace
from ..trace.names import name_key
from .returns import definition_of, final_value, returned_values

_NEARLY_THE_SAME = 0.85


def noting_misspellings(trace: Trace, found: list[str]) -> Trace:
    """Return a copy of the trace whose `find` adds a sentence to `found` for each misspelt name.

    A check that bans a call by a misspelt name would otherwise find none, and pass.
    """

    class WatchedTrace(Trace):
        def find(self, kind: Kind, name: str | None = None, *, by: str | None = None) -> list[Span]:
            named = (("agent" if kind == "handoff" else kind, name), ("agent", by))
            found.extend(filter(None, (_describe_misspelling(trace, *each) for each in named)))
            return super().find(kind, name, by=by)

    return WatchedTrace(**{field.name: getattr(trace, field.name) for field in fields(trace)})


def _describe_misspelling(trace: Trace, kind: str, name: str | None) -> str | None:
    names = [n for m in trace.members if m.kind == kind for n in (m.name, *m.aliases)]
    known = {name_key(each): each for each in names}
    seen = {name_key(span.name) for span in trace.spans}
    if name is None or name_key(name) in {*known, *seen}:
        return None
    near = difflib.get_close_matches(name_key(name), known, n=1, cutoff=_NEARLY_THE_SAME)
    return f'The crew has no {kind} "{name}". Did you mean "{known[near[0]]}"?' if near else None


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
