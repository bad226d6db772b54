"""Looking at the world from inside the sandbox. Each probe replies with a reading, as JSON."""

import functools
import http.client
import sqlite3
from collections.abc import Callable
from typing import Any

from ..jsonable import to_jsonable
from . import sqlite, texts
from .common import CannotReadState

StateCommand = Callable[..., dict[str, Any]]

_MISHAPS = (
    CannotReadState,
    OSError,
    ValueError,
    OverflowError,
    sqlite3.Error,
    sqlite3.Warning,
    http.client.HTTPException,
)


def _never_raising(probe: StateCommand) -> StateCommand:
    @functools.wraps(probe)
    def careful(*args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            return probe(*args, **kwargs)
        except _MISHAPS as error:
            cause = getattr(error, "reason", error)
            return {"broken": to_jsonable(getattr(cause, "strerror", None) or str(cause))}

    return careful


COMMANDS: dict[str, StateCommand] = {
    "sqlite_query": _never_raising(sqlite.query),
    "sqlite_dump": _never_raising(sqlite.dump),
    "file": _never_raising(texts.file),
    "http": _never_raising(texts.http),
    "command": _never_raising(texts.command),
}
