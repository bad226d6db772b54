"""Converts a database's rows to JSON, in the same form for SQLite and PostgreSQL."""

import hashlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from ..jsonable import to_jsonable
from .common import CannotReadState, as_text

MAX_QUERY_ROWS = 10_000
"""The most rows that one query may return."""
MAX_DUMP_ROWS = 100_000
"""The most rows that `unchanged` compares, across all the tables of a database."""

_LONGEST_COMPARED = 200

Rows = Sequence[Sequence[Any]]


def query_result(columns: Iterable[str], rows: Rows) -> dict[str, Any]:
    """Return a query's columns and rows as JSON, or raise if there are too many rows."""
    if len(rows) > MAX_QUERY_ROWS:
        raise CannotReadState(
            f"the query returns over {MAX_QUERY_ROWS:,} rows. Narrow it, or count them"
        )
    return {"columns": list(columns), "rows": [list(map(_cell, row)) for row in rows]}


class DatabaseDump:
    """Every row of every table in a database, which `unchanged` compares with another dump."""

    def __init__(self) -> None:
        self.tables: dict[str, Any] = {}
        self.room = MAX_DUMP_ROWS

    def add(self, table: str, columns: Iterable[str], key: Iterable[str], rows: Rows) -> None:
        self.room -= len(rows)
        if self.room < 0:
            raise CannotReadState(
                f"`unchanged` compares up to {MAX_DUMP_ROWS:,} rows. Use a `query`"
            )
        cells = [[_short(_cell(value)) for value in row] for row in rows]
        self.tables[table] = {"columns": list(columns), "key": list(key), "rows": cells}


def _cell(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Decimal) and value.is_finite():
        if value == int(value):
            return int(value)
        if value == Decimal(str(float(value))):
            return float(value)
    return to_jsonable(value)


def _short(cell: Any) -> Any:
    """Replace a long value with its beginning and a hash, which is enough to compare it."""
    if not isinstance(cell, str | list | dict) or len(text := as_text(cell)) <= _LONGEST_COMPARED:
        return cell
    return f"{text[:40]}… sha256:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
