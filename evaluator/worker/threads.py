"""Finds work that the entry point left to a thread or an asyncio task, and did not wait for."""

from __future__ import annotations

import asyncio
import inspect
import queue
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import CodeType
from typing import Any

_SECONDS_TO_SETTLE = 0.2
"""How long daemon threads get to stop, or to take up a job that they have only just been given."""
_RUN_METHODS = ("kickoff", "invoke", "run_sync")
_SERVER_FUNCTIONS = {"serve_forever", "accept"}


def has_work_left(threads: Iterable[threading.Thread], root: Path) -> bool:
    """Return whether any of these threads is still at work for the project at `root`.

    A thread that a library keeps for itself does not count. Nor does a server, or a worker that
    waits on an empty queue.
    """
    own = [thread for thread in threads if _works_for_project(thread, root)]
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
    frame = sys._current_frames().get(thread.ident or 0)
    return [each.f_code for each, _ in traceback.walk_stack(frame)] if frame else []
