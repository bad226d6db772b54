"""Grades the rows that a `state` check's query returned."""

from typing import Any

from evaluator.checks.base import Grade
from evaluator.checks.matching import CLAIM, BanMatcher
from evaluator.checks.state.readings import StateReading
from evaluator.checks.structure import with_each_text
from evaluator.checks.value_tests import ValueCheck
from evaluator.text import count, quote

# Shorter text is hexadecimal by chance.
_SHORTEST_BINARY = 8


def grade_rows(
    check: ValueCheck, wanted: int | None, reading: StateReading, *, never: bool
) -> Grade:
    """Apply the check's tests to the rows, of which there must be `wanted` if that is given."""
    rows = reading.rows or []
    shapes = _shapes(reading.columns, rows)
    found = f"It returned {count(len(rows), 'row')}"
    found += f": {quote(shapes[0], 300)}." if rows else "."
    is_more_than_banned = never and len(rows) > (wanted or len(rows))
    if wanted is not None and len(rows) != wanted and not is_more_than_banned:
        return Grade.of(never, found)
    if not (rows or wanted == 0 or check.equals == []):
        return Grade.of(never, found)
    if not check.has_tests:
        # A total or a condition has a row even if nothing matched.
        if len(rows) == 1 and not any(rows[0]) and not never and wanted is None:
            return Grade("fail", f"{found} If that is what it should be, add `equals`.")
        return Grade("pass", found).reversed() if never else Grade("pass", found)
    several = len(rows) * len(reading.columns) > 1
    if never and several and check.equals is not None and _depth(check.equals) < _depth(shapes[0]):
        return Grade("error", f"{found} That could never equal it: narrow the query.")
    matcher = BanMatcher(check.case_sensitive) if never else CLAIM
    typed = (_with_booleans(shape, check.equals) for shape in shapes)
    shape = next((each for each in typed if matcher.equals(each, check.equals)), shapes[0])
    grade, decoded = check.test(shape, never=never), with_each_text(shape, _decoded)
    if grade.outcome == "pass" and decoded != shape:
        as_text = check.test(decoded, never=never)
        return as_text if as_text.witnessed else grade
    return grade


def _shapes(columns: list[str], rows: list[list[Any]]) -> list[Any]:
    """Return each way in which a suite may write a query's result, with the simplest first."""
    plain: list[Any] = rows
    if len(columns) == 1:
        plain = [cell for row in rows for cell in row]
    elif len(set(columns)) == len(columns):
        plain = [dict(zip(columns, row, strict=False)) for row in rows]
    return [plain[0], plain, rows[0], rows] if len(plain) == len(rows) == 1 else [plain, rows]


def _with_booleans(actual: Any, wanted: Any) -> Any:
    """Read 1 and 0 as true and false where the suite expects those. SQLite has no booleans."""
    if isinstance(actual, dict) and isinstance(wanted, dict):
        return {name: _with_booleans(value, wanted.get(name)) for name, value in actual.items()}
    if isinstance(actual, list) and isinstance(wanted, list) and len(actual) == len(wanted):
        return list(map(_with_booleans, actual, wanted))
    return bool(actual) if isinstance(wanted, bool) and actual in (0, 1) else actual


def _decoded(cell: str) -> str:
    """Read a binary value, which a reading holds in hexadecimal, as the text that it may be."""
    try:
        return bytes.fromhex(cell).decode() if len(cell) >= _SHORTEST_BINARY else cell
    except ValueError:
        return cell


def _depth(value: Any) -> int:
    """Return 0 for a single value, 1 for a row and 2 for a list of them."""
    return 2 if isinstance(value, list) else int(isinstance(value, dict))
