"""Stubs and watches the tools of a project that uses no framework, which are plain functions."""

from __future__ import annotations

import inspect
import json
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..trace.names import name_key
from .errors import CannotStartCrew
from .tools import ToolNames, ToolTracker, arguments_by_name

_JSON_TYPES = (str, int, float, bool, list, dict, type(None))
_TOOL_FIELDS = ("tools", "functions")

_offered: set[str] = set()
"""The tools that a model has been offered. It may be too late to watch one after that."""


def stub_functions(tools: ToolTracker, root: Path) -> None:
    """Replace each of the project's functions that a stub names, wherever it is referenced."""
    own = _own_functions(root) - {stub.load() for stub in tools.stubs.values()}
    for name in (name for name in tools.stubs if not tools.knows(name)):
        named = [function for function in own if name_key(function.__name__) == name_key(name)]
        if not named:
            raise CannotStartCrew(
                f'The stub "{name}" under `tools` names no function. With no framework, a stub '
                "replaces the function of its name, in a module that the entry point imports."
            )
        for function in named:
            tools.declare(function.__name__)
            _replace(function, tools)


def watch_offered_functions(tools: ToolTracker, root: Path, entry: str, body: bytes) -> None:
    """Watch each of the project's functions that has the name of a tool in a model's request."""
    try:
        request = dict(json.loads(body))
    except (ValueError, TypeError):  # It is an upload, or is compressed.
        return
    names = set(_names_in([request.get(field) for field in _TOOL_FIELDS])) - _offered
    _offered.update(names)
    names = {name for name in names if not tools.knows(name)} - {entry.rpartition(":")[2]}
    for function in _own_functions(root) if names else ():
        if function.__name__ in names and not _is_a_generator(function):
            tools.declare(function.__name__)
            _replace(function, tools)


def _names_in(definitions: Any) -> Iterator[str]:
    """Yield the names in a list of tools, which each provider nests in its own way."""
    if isinstance(definitions, dict) and isinstance(definitions.get("name"), str):
        yield definitions["name"]
    elif isinstance(definitions, dict | list):
        for inner in definitions.values() if isinstance(definitions, dict) else definitions:
            yield from _names_in(inner)


def _own_functions(root: Path) -> set[Any]:
    """Return the top-level functions of the project's modules, without their decorators."""
    return {
        function
        for module in list(sys.modules.values())
        if str(getattr(module, "__file__", "")).startswith(str(root))
        for value in list(vars(module).values())
        if inspect.isfunction(value) and inspect.isfunction(function := inspect.unwrap(value))
        if function.__code__.co_filename.startswith(str(root)) and not function.__closure__
    }


def _is_a_generator(function: Any) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _replace(function: Any, tools: ToolTracker) -> None:
    """Swap the function's code in place, because a table of tools may already refer to it."""
    names = (function.__name__,)
    original = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    original.__defaults__, original.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    parameters = inspect.signature(original).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}

    def describe(*args: Any, **kwargs: Any) -> tuple[ToolNames, dict[str, Any]]:
        """An object is the project's own, such as a client, or a model's value that it parsed."""
        given = arguments_by_name(original, args, kwargs, skip=False)
        if not tools.stub_for(names):
            given = {k: v for k, v in (defaults | given).items() if type(v) in _JSON_TYPES}
        return names, given

    code = (_awaited if inspect.iscoroutinefunction(original) else _called).__code__
    # OpenAI's Swarm, and loops that follow it, look for a parameter's name in `co_varnames`.
    variables = tuple(dict.fromkeys((*code.co_varnames, *original.__code__.co_varnames)))
    function.__signature__ = inspect.signature(function)
    function.__kwdefaults__ = {"_crewgate_stub": tools.watch_as(original, describe)}
    function.__code__ = code.replace(co_varnames=variables, co_nlocals=len(variables))


def _called(*args: Any, _crewgate_stub: Any, **kwargs: Any) -> Any:
    return _crewgate_stub(*args, **kwargs)


async def _awaited(*args: Any, _crewgate_stub: Any, **kwargs: Any) -> Any:
    return await _crewgate_stub(*args, **kwargs)
