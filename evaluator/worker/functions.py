"""Loads and calls the functions that a suite names as `file.py:function`."""

from __future__ import annotations

import asyncio
import concurrent.futures
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import CannotStartCrew


def load_function(reference: str, root: Path) -> Callable[..., Any]:
    """Import the function that `file.py:function` names from the trial's copy of the project."""
    file, _, name = reference.rpartition(":")
    path = root / file
    if not path.is_file():
        raise CannotStartCrew(f"{file} is not in the sandbox. Is it left out by .crewgateignore?")
    function: Callable[..., Any] | None = getattr(_import(path), name, None)
    if not callable(function):
        raise CannotStartCrew(f"{file} has no function called {name}.")
    return function


def call_and_wait(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function and return its result, waiting for it if the function is async."""
    result = function(*args, **kwargs)
    if not inspect.iscoroutine(result):
        return result
    # Use another thread, because this one may already be running the crew's event loop.
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, result).result()


def _import(path: Path) -> Any:
    """Import a file once, under its own name if that is free, so the crew sees the same module."""
    name = path.stem
    if name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name = str(path)
    if name not in sys.modules:
        sys.path.append(str(path.parent))
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
