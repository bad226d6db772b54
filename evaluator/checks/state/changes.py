"""Finds what changed in a database during a trial, and grades whether that was allowed."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from evaluator.checks.base import Grade
from evaluator.checks.state.readings import Row, RowChange, TableChanges
from evaluator.schema import NonBlankText, SuiteSection, TextList, Value
from evaluator.text import count, listing, quote
from evaluator.trace.values import loosely_includes

_KEPT = 1000
_SHOWN = 5


class TableSnapshot(BaseModel):
    """The columns, primary key and rows of one database table at one moment."""

    columns: list[str] = []
    key: list[str] = []
    rows: list[list[Any]] = []


class DatabaseSnapshot(BaseModel):
    """Every table of a database at one moment, or the reason why it could not be read."""

    tables: dict[str, TableSnapshot] = {}
    missing: bool = False
    broken: str | None = None


class AllowedChange(SuiteSection):
    """A change that `unchanged` permits. A bare name permits any change to that table."""

    shorthand = "table"

    table: NonBlankText
    """The table's name. In PostgreSQL, write `schema.table` for a table outside `public`."""
    where: dict[str, Value] = {}
    """Permit changes only to rows that had these values before, or that are added with them."""
    columns: TextList = ()
    """Permit only updates to these columns. The table needs a primary key."""

    @property
    def is_whole(self) -> bool:
        return not (self.where or self.columns)

    def allows(self, change: RowChange) -> bool:
        """Return whether this permits the change. As in SQL, names match in any letter case."""
        if not loosely_includes(_folded(change.before or change.after or {}), _folded(self.where)):
            return False
        if change.before and change.after and self.columns:
            differing = _differing(_folded(change.before), _folded(change.after))
            return set(differing) <= {column.casefold() for column in self.columns}
        return not self.columns

    def __str__(self) -> str:
        columns = f"{listing(self.columns)} in " if self.columns else ""
        return columns + self.table + (f" where {_values(self.where)}" if self.where else "")


def diff_databases(before: DatabaseSnapshot, after: DatabaseSnapshot) -> dict[str, TableChanges]:
    """Return the changes to each table that differs between two snapshots."""
    tables = {
        name: _compare(before.tables.get(name), after.tables.get(name))
        for name in before.tables | after.tables
    }
    return {name: table for name, table in tables.items() if table.schema_change or table.rows}


def _compare(old: TableSnapshot | None, new: TableSnapshot | None) -> TableChanges:
    key = old.key if old and new and old.key == new.key else []
    was, now = _counted(old), _counted(new)
    removed = [json.loads(row) for row in (was - now).elements()]
    added = [json.loads(row) for row in (now - was).elements()]
    rows = list(_paired(removed, added, key))
    return TableChanges(
        schema_change=_schema_change(old, new),
        key=key,
        rows=rows[:_KEPT],
        more=len(rows[_KEPT:]),
    )


def _counted(table: TableSnapshot | None) -> Counter[str]:
    if not table:
        return Counter()
    return Counter(json.dumps(dict(zip(table.columns, row, strict=False))) for row in table.rows)


def _paired(removed: list[Row], added: list[Row], key: list[str]) -> Iterator[RowChange]:
    """Yield the changes, treating a removed and an added row with one primary key as an update."""
    waiting: dict[str, list[Row]] = {}
    for row in added:
        waiting.setdefault(repr([row.get(column) for column in key]), []).append(row)
    for row in removed:
        successors = waiting.get(repr([row.get(column) for column in key])) if key else None
        yield RowChange(before=row, after=successors.pop() if successors else None)
    yield from (RowChange(after=row) for rows in waiting.values() for row in rows)


def _schema_change(old: TableSnapshot | None, new: TableSnapshot | None) -> str | None:
    if not (old and new):
        return "was dropped" if old else "was created"
    return None if old.columns == new.columns else f"now has the columns {listing(new.columns)}"


def grade_changes(changes: Mapping[str, TableChanges], allowed: Sequence[AllowedChange]) -> Grade:
    """Grade the claim that nothing changed except what is allowed."""
    stray, unseen = [], []
    for name, table in changes.items():
        allowances = [a for a in allowed if a.table.casefold() == name.casefold()]
        if any(allowance.is_whole for allowance in allowances):
            continue
        if table.schema_change:
            stray.append(f"The table {name} {table.schema_change}.")
        stray += [
            f"In {name}, {_describe(change, table.key)}."
            for change in table.rows
            if not any(allowance.allows(change) for allowance in allowances)
        ]
        if table.more:
            unseen.append(name)
    if stray:
        if rest := len(stray[_SHOWN:]):
            stray[_SHOWN:] = [f"And {'at least ' * bool(unseen)}{count(rest, 'more change')}."]
        return Grade("fail", " ".join(stray), witnessed=True)
    if unseen:
        return Grade(
            "error",
            f"Over {_KEPT:,} rows changed in {listing(unseen)}, and no more are compared. "
            "Put the whole table under `except`, and check it with a `query`.",
        )
    return Grade("pass", "Nothing else changed." if changes else "Nothing changed.")


def _describe(change: RowChange, key: list[str]) -> str:
    before, after = change.before, change.after
    if not (before and after):
        return f"the row {quote(before or after)} was {'removed' if before else 'added'}"
    moves = (
        f"{column} went from {quote(before.get(column), 80)} to {quote(after.get(column), 80)}"
        for column in _differing(before, after)
    )
    return f"where {_values({column: before.get(column) for column in key})}, {listing(moves)}"


def _folded(row: Row) -> Row:
    return {column.casefold(): value for column, value in row.items()}


def _differing(before: Row, after: Row) -> list[str]:
    return [name for name in before | after if repr(before.get(name)) != repr(after.get(name))]


def _values(row: Row) -> str:
    return listing(f"{column} is {quote(value, 80)}" for column, value in row.items())
