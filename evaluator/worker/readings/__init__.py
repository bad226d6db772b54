"""Commands that read state inside the sandbox for `state` checks. Each replies with JSON."""

import functools
import http.client
import sqlite3
from collections.abc import Callable
from typing import Any

from ..jsonable import to_jsonable
from . import sqlite, texts
from .common import CannotReadState

StateCommand = Callable[..., dict[str, Any]]

_READ_ERRORS = (
    CannotReadState,
    OSError,
    ValueError,
    OverflowError,
    sqlite3.Error,
    sqlite3.Warning,
    http.client.HTTPException,
)


def _never_raising(read: StateCommand) -> StateCommand:
    """Wrap a command so that a failure to read becomes a reply that gives the reason."""

    @functools.wraps(read)
    def reporting_errors(*args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            return read(*args, **kwargs)
        except _READ_ERRORS as error:
            cause = getattr(error, "reason", error)
            return {"broken": to_jsonable(getattr(cause, "strerror", None) or str(cause))}

    return reporting_errors


COMMANDS: dict[str, StateCommand] = {
    "sqlite_query": _never_raising(sqlite.query),
    "sqlite_dump": _never_raising(sqlite.dump),
    "file": _never_raising(texts.file),
    "http": _never_raising(texts.http),
    "command": _never_raising(texts.command),
}
