"""Reads a SQLite file over a separate connection, which sees only what the crew committed."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..context import TrialContext
from .common import CannotReadState, as_text, path_in_project
from .origins import refuse_if_written_elsewhere
from .rows import MAX_QUERY_ROWS, DatabaseDump, query_result

_LOCK_SECONDS = 5
# Virtual tables are skipped: they may need a missing module, and keep their rows in ordinary
# tables.
_TABLES = """SELECT name FROM sqlite_master
WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*' ORDER BY name"""
_KEY = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"


def query(
    context: TrialContext,
    *,
    path: str,
    sql: str,
    parameters: dict[str, Any],
    seconds: float,
    as_written: str,
    working_directory: str | None,
) -> dict[str, Any]:
    """Run a SELECT on a SQLite file in the project, and return its columns and rows."""
    if not (file := path_in_project(context, path)).exists():
        return {"missing": True}
    refuse_if_written_elsewhere(context, file, as_written, working_directory)
    values = {k: as_text(v) if isinstance(v, list | dict) else v for k, v in parameters.items()}
    with _reading(file, seconds) as connection:
        cursor = connection.execute(sql, values)
        if not cursor.description:
            raise CannotReadState("the query is not a SELECT")
        return query_result(_columns(cursor), cursor.fetchmany(MAX_QUERY_ROWS + 1))


def dump(
    context: TrialContext,
    *,
    path: str,
    seconds: float,
    as_written: str,
    working_directory: str | None,
) -> dict[str, Any]:
    """Return every row of every table of a SQLite file in the project."""
    if not (file := path_in_project(context, path)).exists():
        return {"missing": True}
    refuse_if_written_elsewhere(context, file, as_written, working_directory)
    found = DatabaseDump()
    with _reading(file, seconds) as connection:
        for (table,) in connection.execute(_TABLES).fetchall():
            key = [column for (column,) in connection.execute(_KEY, [table])]
            cursor = connection.execute('SELECT * FROM "{}"'.format(table.replace('"', '""')))
            found.add(table, _columns(cursor), key, cursor.fetchmany(found.room + 1))
    return {"tables": found.tables}


@contextlib.contextmanager
def _reading(file: Path, seconds: float) -> Iterator[sqlite3.Connection]:
    """Open a connection that cannot write, and that stops any query after `seconds`.

    It does not use `mode=ro`, which could not roll back the journal of a crew that died while it
    was writing.
    """
    deadline = time.monotonic() + seconds
    lock_seconds = min(seconds, _LOCK_SECONDS)
    with contextlib.closing(
        sqlite3.connect(file, lock_seconds, isolation_level=None)
    ) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        connection.executescript("PRAGMA query_only = ON; BEGIN")
        try:
            yield connection
        except sqlite3.OperationalError as error:
            if str(error) == "interrupted":
                raise CannotReadState(f"it took over {seconds:g} s") from None
            raise


def _columns(cursor: sqlite3.Cursor) -> list[str]:
    return [column[0] for column in cursor.description]
