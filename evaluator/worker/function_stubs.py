"""Applies stubs in a project that uses no framework, where the tools are plain functions."""

from __future__ import annotations

import inspect
import sys
import types
from pathlib import Path
from typing import Any

from ..trace.names import name_key
from .errors import CannotStartCrew
from .tools import ToolTracker


def stub_functions(tools: ToolTracker, root: Path) -> None:
    """Replace each of the project's functions that a stub names, wherever it is referenced."""
    own = {
        function
        for module in list(sys.modules.values())
        if str(getattr(module, "__file__", "")).startswith(str(root))
        for value in vars(module).values()
        if inspect.isfunction(value) and inspect.isfunction(function := inspect.unwrap(value))
        if function.__code__.co_filename.startswith(str(root)) and not function.__closure__
    } - {stub.load() for stub in tools.stubs.values()}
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


def _replace(function: Any, tools: ToolTracker) -> None:
    """Swap the function's code in place, because a table of tools may already refer to it."""
    original = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    original.__defaults__, original.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    function.__signature__ = inspect.signature(function)
    function.__kwdefaults__ = {"_crewgate_stub": tools.watch(original, (function.__name__,))}
    function.__code__ = (_awaited if inspect.iscoroutinefunction(original) else _called).__code__


def _called(*args: Any, _crewgate_stub: Any, **kwargs: Any) -> Any:
    return _crewgate_stub(*args, **kwargs)


async def _awaited(*args: Any, _crewgate_stub: Any, **kwargs: Any) -> Any:
    return await _crewgate_stub(*args, **kwargs)
