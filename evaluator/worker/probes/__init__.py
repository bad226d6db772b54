"""Looking at the world from inside the sandbox. Each probe replies with a reading, as JSON."""

import functools
import http.client
import sqlite3
from collections.abc import Callable
from typing import Any

from ..plain import plain
from . import sqlite, texts
from .reach import Broken

Probe = Callable[..., dict[str, Any]]

_MISHAPS = (
    Broken,
    OSError,
    ValueError,
    OverflowError,
    sqlite3.Error,
    sqlite3.Warning,
    http.client.HTTPException,
)


def _never_raising(probe: Probe) -> Probe:
    @functools.wraps(probe)
    def careful(*args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            return probe(*args, **kwargs)
        except _MISHAPS as error:
            cause = getattr(error, "reason", error)
            return {"broken": plain(getattr(cause, "strerror", None) or str(cause))}

    return careful


CALLS: dict[str, Probe] = {
    "sqlite_query": _never_raising(sqlite.query),
    "sqlite_dump": _never_raising(sqlite.dump),
    "file": _never_raising(texts.file),
    "http": _never_raising(texts.http),
    "command": _never_raising(texts.command),
}
