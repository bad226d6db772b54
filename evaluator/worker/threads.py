"""Finds work that the entry point left to a thread, and did not wait for."""

from __future__ import annotations

import inspect
import threading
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
    return code is not None and Path(code.co_filename).is_relative_to(root)
