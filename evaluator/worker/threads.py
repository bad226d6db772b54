"""Finds work that the entry point left to a thread or an asyncio task, and did not wait for."""

from __future__ import annotations

import asyncio
import inspect
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def has_work_left(thread: threading.Thread, root: Path) -> bool:
    """Return whether a live thread is a pending timer, or runs code of the project at `root`.

    Python waits for such a thread before it exits, so its work is part of what the program does.
    Daemon threads, and those that libraries keep for themselves, do not count.
    """
    if thread.daemon:
        return False
    if isinstance(thread, threading.Timer):
        return not thread.finished.is_set()
    body = getattr(thread, "_target", None) or type(thread).run
    code = getattr(inspect.unwrap(body), "__code__", None)
    file = _job_file(thread) or (code and code.co_filename)
    return bool(file and Path(file).is_relative_to(root))


def has_tasks_left(loop: asyncio.AbstractEventLoop, root: Path) -> bool:
    """Return whether a coroutine of the project at `root` is still a pending task of the loop."""
    codes = (getattr(task.get_coro(), "cr_code", None) for task in asyncio.all_tasks(loop))
    return any(code and Path(code.co_filename).is_relative_to(root) for code in codes)


def _job_file(thread: threading.Thread) -> str | None:
    """If this is a pool's thread and it is busy, return the file of the function it was given."""
    frame = sys._current_frames().get(thread.ident or 0)
    files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)] if frame else []
    # crewgate's own wrappers stand between the pool and the job.
    files = [file for file in files if not Path(file).is_relative_to(Path(__file__).parent)]
    pool = inspect.getfile(ThreadPoolExecutor)
    return files[files.index(pool) - 1] if pool in files[1:] and files[0] != pool else None
