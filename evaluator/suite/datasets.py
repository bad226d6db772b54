"""Reads the rows of a dataset from CSV, Excel, JSON, JSON Lines, DeepEval or promptfoo files."""

import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evaluator.errors import BadSuite, FileMistake
from evaluator.schema import UnquotedScalar
from evaluator.suite.document import DEEPEST, LARGEST_FILE, read_document, read_text
from evaluator.suite.promptfoo import is_promptfoo_test, read_test
from evaluator.text import count, listing, quote
from evaluator.trace.names import name_key

# DeepEval's goldens keep their extra columns under these keys.
_NESTED_COLUMNS = ("additional_metadata", "custom_column_key_values")
_TITLE_ROWS = 50

_Record = tuple[int, list[str]]
"""The line on which a row of a table starts, and its cells."""


@dataclass(frozen=True)
class DatasetRow:
    """One row of a dataset, which becomes one case."""

    line: int
    cells: dict[str, Any]
    """The values, keyed by `name_key` so that the header `Order ID` matches `{order_id}`."""
    columns: tuple[str, ...] = ()
    """The column names as a JSON row spells them, for error messages."""
    checks: tuple[dict[str, Any], ...] = ()
    """Entries of `expect` that the row itself asks for."""
    unsupported: tuple[str, ...] = ()
    """The names of any graders and attackers in the row that crewgate cannot run."""

    def value(self, column: str) -> Any:
        """Return a cell, or the field at a path such as `turns[0].input`. May raise LookupError."""
        if name_key(column) in self.cells:
            return self.cells[name_key(column)]
        first, *steps = re.findall(r"[^.\[\]]+", column)
        if name_key(first) not in self.cells:
            raise LookupError(f"this row has no `{column}`, only {listing(self.columns)}.")
        value = self.cells[name_key(first)]
        for step in steps:
            try:
                value = _step_into(value, step)
            except (LookupError, ValueError):
                problem = f"there is no `{step}` in {quote(value, 100)}"
                raise LookupError(f"this row has no `{column}`: {problem}.") from None
        return value


def _step_into(value: Any, step: str) -> Any:
    if isinstance(value, list):
        return value[int(step)]
    fields = value if isinstance(value, dict) else {}
    return (
        fields[step] if step in fields else {name_key(k): fields[k] for k in fields}[name_key(step)]
    )


def read_rows(path: Path, columns: set[str]) -> list[DatasetRow]:
    """Read every row of a dataset. Raises BadSuite unless each row has all of `columns`."""
    readers = {
        **dict.fromkeys((".csv", ".tsv"), _csv),
        ".xlsx": _workbook,
        ".json": _json,
        **dict.fromkeys((".jsonl", ".ndjson"), _lines),
        **dict.fromkeys((".yaml", ".yml"), _promptfoo),
    }
    if path.suffix.lower() not in readers:
        raise _mistake(path, 1, f"a dataset's name must end in {listing(readers, 'or')}.")
    rows = list(readers[path.suffix.lower()](path, columns))
    if not rows:
        raise _mistake(path, 1, "this dataset has no rows.")
    gaps = []
    for row, column in itertools.product(rows, columns):
        try:
            row.value(column)
        except LookupError as missing:
            gaps.append(FileMistake(path, row.line, str(missing)))
    if gaps:
        raise BadSuite(gaps)
    return rows


def _mistake(path: Path, line: int, message: str) -> BadSuite:
    return BadSuite([FileMistake(path, line, message)])


def _csv(path: Path, columns: set[str]) -> Iterator[DatasetRow]:
    text = read_text(path)
    delimiter, header_line = _find_header(
        path,
        columns,
        (
            (delimiter, line, cells)
            for line, content in enumerate(text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS], 1)
            for delimiter in ",;\t|"
            for cells in csv.reader([content[:65536]], delimiter=delimiter, skipinitialspace=True)
        ),
    )
    body = "".join(io.StringIO(text).readlines()[header_line - 1 :])
    records = _records(path, body, delimiter, header_line)
    header = _header(path, *next(records), columns)
    width = max(index for index, name in enumerate(header, 1) if name)
    for line, cells in _without_repeats_of(header, records):
        if any(cells[len(header) :]) or len(cells) < width:
            raise _mistake(
                path,
                line,
                f"this row has {count(len(cells), 'cell')} and the header has {width}. "
                f"Give it one for each column, with quotes round a cell that holds {delimiter!r}.",
            )
        yield DatasetRow(line, dict(zip(header, map(UnquotedScalar, cells), strict=False)))


def _workbook(path: Path, columns: set[str]) -> Iterator[DatasetRow]:
    from evaluator.suite.workbooks import UnusableCell, read_sheets  # openpyxl is slow to import.

    sheets, wanted = read_sheets(path), set(map(name_key, columns))
    tops = [(name, *row) for name, rows in sheets.items() for row in rows[:_TITLE_ROWS]]
    fitting = {name: None for name, _, cells in tops if wanted <= set(map(name_key, cells))}
    if len(fitting) > 1:
        names = listing(map(quote, fitting))
        raise _mistake(path, 1, f"the sheets {names} each have the columns. Hide all but one.")
    sheet, header_line = _find_header(path, columns, tops)
    records = (row for row in sheets[sheet] if row[0] >= header_line)
    header = _header(path, *next(records), columns)
    for line, cells in _without_repeats_of(header, records):
        named = dict(zip(header, itertools.chain(cells, itertools.repeat("")), strict=False))
        for column in columns:
            if isinstance(cell := named[name_key(column)], UnusableCell):
                raise _mistake(path, line, f"the cell under `{column}` {cell}.")
        yield DatasetRow(line, {name: UnquotedScalar(cell) for name, cell in named.items()})


def _find_header(
    path: Path, columns: set[str], candidates: Iterable[tuple[str, int, list[str]]]
) -> tuple[str, int]:
    """Choose the first row that has the suite's columns. Return its delimiter or sheet, and line.

    Since the suite names the columns, neither the delimiter nor any title rows need guessing.
    """
    wanted = set(map(name_key, columns))
    tried = [
        (len(wanted & set(map(name_key, cells))), -line, len(cells), source, cells)
        for source, line, cells in candidates
        if any(map(str.strip, cells))
    ]
    if not tried:
        raise _mistake(path, 1, "this dataset has no rows.")
    found, line, _, source, cells = max(tried, key=lambda attempt: attempt[:3])
    if found < len(wanted):
        missing = sorted(f"`{c}`" for c in columns if name_key(c) not in map(name_key, cells))
        raise _mistake(
            path,
            -line,
            f"the suite uses {listing(missing)}, but the header has only {listing(cells)}. "
            "Add the column, or write {{braces}} twice in the suite to keep them as text.",
        )
    return source, -line


def _header(path: Path, line: int, cells: list[str], columns: set[str]) -> list[str]:
    header = [name_key(name) for name in cells]
    repeated = {name for name, times in Counter(header).items() if times > 1}
    if clash := repeated & set(map(name_key, columns)):
        raise _mistake(path, line, f"two columns are called `{min(clash)}`. Rename one.")
    return header


def _without_repeats_of(header: list[str], records: Iterable[_Record]) -> Iterator[_Record]:
    """The header is repeated where two exports were joined into one file."""
    return (record for record in records if list(map(name_key, record[1])) != header)


def _records(path: Path, text: str, delimiter: str, first: int) -> Iterator[_Record]:
    csv.field_size_limit(LARGEST_FILE)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise _mistake(path, line, f"the quotes in this row do not pair up ({error}).") from None


def _json(path: Path, columns: set[str]) -> Iterator[DatasetRow]:
    text = read_text(path)
    data = _parse(path, text, 1)
    if isinstance(data, dict):  # An export often wraps its rows: {"goldens": [...]}.
        lists = [value for value in data.values() if isinstance(value, list) and value]
        data = lists[0] if len(lists) == 1 and isinstance(lists[0][0], dict) else None
    if not isinstance(data, list):
        raise _mistake(path, 1, "a JSON dataset must be a list of objects, one for each row.")
    # The rows of an indented file start on the lines with the least indented braces.
    starts = [(len(m[1]), m.start()) for m in re.finditer(r"^([ \t]*)\{", text, re.MULTILINE)]
    offsets = [offset for indent, offset in starts if indent == starts[0][0]]
    line, counted = 1, 0
    for index, item in enumerate(data):
        if len(offsets) == len(data):
            line, counted = line + text.count("\n", counted, offsets[index]), offsets[index]
        yield _row(path, line, item)


def _lines(path: Path, columns: set[str]) -> Iterator[DatasetRow]:
    for line, content in enumerate(read_text(path).split("\n"), 1):
        if content.strip():
            yield _row(path, line, _parse(path, content, line))


def _promptfoo(path: Path, columns: set[str]) -> Iterator[DatasetRow]:
    document = read_document(path)
    if document.mistakes:
        raise BadSuite(document.mistakes)
    is_config = isinstance(document.data, dict)
    config = document.data if is_config else {"tests": document.data}
    if not isinstance(config.get("tests"), list):
        message = "a YAML dataset must be promptfoo's tests: a list, or a list under `tests`."
        raise _mistake(path, document.line(("tests",)), message)
    if config.get("scenarios"):
        message = "promptfoo's `scenarios` cannot be read. Write their tests under `tests`."
        raise _mistake(path, document.line(("scenarios",)), message)
    for index, item in enumerate(config["tests"]):
        line = document.line(("tests", index) if is_config else (index,))
        row = _promptfoo_row(path, line, item, config.get("defaultTest"))
        row.cells.setdefault("number", index + 1)  # Nothing else tells two of its tests apart.
        yield row


def _promptfoo_row(path: Path, line: int, item: Any, default: Any = None) -> DatasetRow:
    try:
        test = read_test(item, default)
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"]))
        part = f"`{key}` in this test" if key else "this test"
        message = f"{part}, or in `defaultTest`, cannot be read. Write it out, with no reference."
        raise _mistake(path, line, message) from None
    cells = {name_key(key): value for key, value in (item | test.columns).items()}
    return DatasetRow(line, cells, tuple(test.columns), test.checks, test.unsupported)


def _parse(path: Path, text: str, first: int) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, times in Counter(key for key, _ in pairs).items():
            if times > 1:
                raise _mistake(path, first, f"`{key}` is given twice in one object. Keep one.")
        return dict(pairs)

    def number(typed: str) -> float | str:
        return UnquotedScalar(typed).typed()

    try:
        return json.loads(
            text, object_pairs_hook=without_duplicates, parse_float=number, parse_constant=str
        )
    except json.JSONDecodeError as error:
        message = f"this is not JSON: {error.msg}. {_json_remedy(text, error.pos)}"
        raise _mistake(path, first + error.lineno - 1, message) from None
    except (RecursionError, ValueError):
        raise _mistake(path, first, "this is nested too deeply, or has a huge number.") from None


def _json_remedy(text: str, position: int) -> str:
    before, after = text[:position].strip(), text[position:].strip()
    if not text.strip():
        return "The file is empty."
    if after.startswith(("```", "//", "/*", "#")):
        return "Take out the comment or the code fence."
    if (before[-1:] == "," and after[:1] in "]}") or re.match(r",\s*([\]}]|$)", after):
        return "Take out the trailing comma."
    if before == "[" or (before[-1:] == "}" and after[:1] == "{"):
        return "A .json file holds one list, and a .jsonl file one object a line."
    return "Check the quotes and commas here."


def _row(path: Path, line: int, item: Any) -> DatasetRow:
    if not isinstance(item, dict):
        raise _mistake(path, line, "each row must be a JSON object.")
    if _deeper_than(DEEPEST, item):
        raise _mistake(path, line, f"this row is nested over {DEEPEST} levels deep. Flatten it.")
    if is_promptfoo_test(item):
        return _promptfoo_row(path, line, item)
    nested = [item[name] for name in _NESTED_COLUMNS if isinstance(item.get(name), dict)]
    given = {key: part[key] for part in (*nested, item) for key in part}
    return DatasetRow(line, {name_key(key): value for key, value in given.items()}, tuple(given))


def _deeper_than(levels: int, value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return levels < 0 or any(_deeper_than(levels - 1, item) for item in inner)
