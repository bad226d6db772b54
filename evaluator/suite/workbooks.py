"""Reads the sheets of an Excel workbook as rows of text, like those of a CSV file."""

import datetime
import decimal
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from evaluator.errors import BadUsage
from evaluator.suite.document import LARGEST_FILE

# A workbook's XML takes about five times the space of the same rows in CSV.
_LARGEST_UNPACKED = 5 * LARGEST_FILE

Sheet = list[tuple[int, list[str]]]
"""The rows of a sheet that are not empty, each with its number."""


class UnusableCell(str):
    """Stands for a cell that holds no value, and says why. It matters only if a case uses it."""


def read_sheets(path: Path) -> dict[str, Sheet]:
    """Return the visible sheets by name. Raises BadUsage if the file is not a workbook."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > _LARGEST_UNPACKED:
                raise BadUsage(f"{path} unpacks to over {_LARGEST_UNPACKED >> 20} MB. Split it.")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            values = openpyxl.load_workbook(file, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(file, read_only=True)
            return {
                sheet.title: list(_rows(sheet, formulas[sheet.title]))
                for sheet in values.worksheets
                if sheet.sheet_state == "visible"
            }
    except BadUsage:
        raise
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror or error}.") from None
    except Exception:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise BadUsage(
            f"{path} is not a workbook that can be opened. Save it from Excel as .xlsx, with no "
            "password."
        ) from None


def _rows(values: Any, formulas: Any) -> Iterator[tuple[int, list[str]]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs record a size that leaves rows out.
    for number, rows in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if any(cells := list(map(_text, *rows))):
            yield number, cells


def _text(cell: Any, formula: Any) -> str:
    """Return a cell's value as a CSV export would give it, with dates in ISO form."""
    if cell.data_type == "e":
        return UnusableCell(f"holds the error {cell.value}. Mend it")
    match cell.value:
        case None if formula.data_type == "f" and cell.data_type == "n":
            return UnusableCell("is a formula with no result. Open the file in Excel, and save it")
        case None:
            return ""
        case bool():
            return str(cell.value).lower()
        case int() | float() if percent := re.fullmatch(r"0(?:\.(0+))?%", cell.number_format):
            with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):  # As Excel rounds.
                return f"{decimal.Decimal(str(cell.value)):.{len(percent[1] or '')}%}"
        case int() if re.fullmatch("0+", cell.number_format):  # Such as 007, for a code.
            return str(cell.value).zfill(len(cell.number_format))
        case float():  # Excel keeps 15 digits, so that 0.1 + 0.2 shows as 0.3.
            return f"{cell.value:.15g}"
        case datetime.datetime():
            return cell.value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(cell.value).strip()
