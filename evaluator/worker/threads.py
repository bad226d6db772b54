"""Finds work that the entry point left to a thread or an asyncio task, and did not wait for."""

from __future__ import annotations

import asyncio
import inspect
import itertools
import logging
import queue
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

_SECONDS_TO_SETTLE = 0.2
"""How long daemon threads get to stop, or to take up a job that they have only just been given."""
_RUN_METHODS = ("kickoff", "invoke", "run_sync")
_SERVER_FUNCTIONS = {"serve_forever", "accept"}
_REPORTING = {"print", "write", "debug", "info"}
_PACING = {"sleep", "time", "monotonic", "wait", "is_set", "cycle", "stdout", "stderr", "flush"}
_INERT_TYPES = (str, int, float, threading.Event, logging.Logger, itertools.cycle)
_INERT_GLOBALS = (time, time.sleep, sys, logging, itertools)


def has_work_left(threads: Iterable[threading.Thread], root: Path) -> bool:
    """Return whether any of these threads is still at work for the project at `root`.

    A thread that a library keeps for itself does not count. Nor does a server, a worker that
    waits on an empty queue, or a heartbeat that only prints or logs.
    """
    own = [each for each in threads if _works_for_project(each, root) and not _only_reports(each)]
    deadline = time.monotonic() + _SECONDS_TO_SETTLE
    for thread in own:
        if thread.daemon and not _is_a_server(_stack(thread)):
            thread.join(max(0, deadline - time.monotonic()))
    return any(_works_for_project(thread, root) and not _is_idle(thread) for thread in own)


def has_tasks_left(loop: asyncio.AbstractEventLoop, root: Path) -> bool:
    """Return whether a coroutine of the project at `root` is still a pending task of the loop."""
    codes = (getattr(task.get_coro(), "cr_code", None) for task in asyncio.all_tasks(loop))
    return any(code and Path(code.co_filename).is_relative_to(root) for code in codes)


def _works_for_project(thread: threading.Thread, root: Path) -> bool:
    if not thread.is_alive():
        return False
    if isinstance(thread, threading.Timer):
        is_own = not thread.daemon or _is_own(thread.function, root)
        return is_own and not thread.finished.is_set()
    # The function may be a library's that runs the project's, as in `asyncio.run(work())`.
    target, arguments = getattr(thread, "_target", None), getattr(thread, "_args", ())
    given = (target, *arguments) if target else (type(thread).run,)
    return any(_is_own(each, root) for each in (*given, *_stack(thread)))


def _is_own(work: Any, root: Path) -> bool:
    """Return whether a function, a coroutine or code is the project's, or starts a crew."""
    if inspect.ismethod(work) and work.__name__ in _RUN_METHODS:
        return True
    code = inspect.unwrap(work).__code__ if _is_python(work) else work
    code = code.cr_code if inspect.iscoroutine(code) else code
    return isinstance(code, CodeType) and Path(code.co_filename).is_relative_to(root)


def _is_python(work: Any) -> bool:
    return inspect.isroutine(work) and hasattr(inspect.unwrap(work), "__code__")


def _only_reports(thread: threading.Thread) -> bool:
    """Return whether the thread's function prints or logs, and otherwise can only wait."""
    target = getattr(thread, "_target", None)
    if not inspect.isfunction(target):
        return False
    code = target.__code__
    frame = next((each for each in _frames(thread) if each.f_code is code), None)
    if frame is None or any(isinstance(each, CodeType) for each in code.co_consts):
        return False
    names = set(code.co_names)
    named = {name: frame.f_globals[name] for name in names if name in frame.f_globals}
    is_inert = all(
        isinstance(value, _INERT_TYPES) or any(value is each for each in _INERT_GLOBALS)
        for value in (*named.values(), *frame.f_locals.values())
    )
    return is_inert and bool(names & _REPORTING) and names <= {*named, *_REPORTING, *_PACING}


def _is_idle(thread: threading.Thread) -> bool:
    stack = _stack(thread)
    names = {code.co_name for code in stack}
    is_spare_loop = "run_forever" in names and "run_until_complete" not in names
    return queue.Queue.get.__code__ in stack or is_spare_loop or _is_a_server(stack)


def _is_a_server(stack: list[CodeType]) -> bool:
    names = {code.co_name for code in stack}
    is_uvicorn = any("uvicorn" in Path(code.co_filename).parts for code in stack)
    return is_uvicorn or not names.isdisjoint(_SERVER_FUNCTIONS)


def _stack(thread: threading.Thread) -> list[CodeType]:
    return [frame.f_code for frame in _frames(thread)]


def _frames(thread: threading.Thread) -> list[FrameType]:
    frame = sys._current_frames().get(thread.ident or 0)
    return [each for each, _ in traceback.walk_stack(frame)] if frame else []
