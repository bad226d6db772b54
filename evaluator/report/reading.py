"""Reads the reports and traces that a run stored. They are untrusted: a fork may write them."""

import functools
import json
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from evaluator.errors import BadUsage
from evaluator.report.model import REPORT_FORMAT, Report, TrialRecord
from evaluator.text import decode
from evaluator.trace import Trace
from evaluator.trace.record import TRACE_FORMAT

T = TypeVar("T")

REPORT_FILE = "report.json"


def read_report(path: Path) -> Report:
    """Read and validate a report, given `report.json` or the folder that holds it."""
    path = path / REPORT_FILE if path.is_dir() else path
    return _read(path, Report, "report", "cases", REPORT_FORMAT)


def read_trace(path: Path) -> Trace:
    """Read and validate a trace file, including that its spans form a tree."""
    trace = _read(path, Trace, "trace", "spans", TRACE_FORMAT)
    seen: set[int | None] = {None}
    for span in trace.spans:
        if span.parent not in seen or span.id in seen:
            raise BadUsage(f"{path} is damaged: span {span.id} is out of place.")
        seen.add(span.id)
    return trace


def read_trial_trace(record: TrialRecord, folder: Path) -> Trace:
    """Read the trace of one trial from `folder`, which holds the report.

    Raises BadUsage with a message that has no absolute path, so that it is safe to publish.
    """
    name = record.trace
    path = folder / name
    try:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise BadUsage(f"{name} is outside the report's folder, so it was not read.")
        if not path.is_file():
            raise BadUsage(f"{name} is missing from the report's folder.")
    except (OSError, ValueError, RuntimeError):
        raise BadUsage(f"{name} is not a name that a file can have.") from None
    try:
        return read_trace(path)
    except BadUsage as error:
        raise BadUsage(str(error).replace(str(path), name)) from None


def _read(path: Path, model: type[T], noun: str, required_key: str, newest: int) -> T:
    try:
        data = json.loads(decode(path.read_bytes()))
    except FileNotFoundError:
        raise BadUsage(f"There is no {noun} at {path}. `crewgate run` writes one.") from None
    except OSError as error:
        raise BadUsage(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BadUsage(f"{path} is damaged, or is not JSON: {error}.") from None
    if not (isinstance(data, dict) and isinstance(data.get("format"), int)):
        raise BadUsage(f"{path} is not a crewgate {noun}: it has no `format`.")
    if data["format"] > newest:
        raise BadUsage(
            f"{path} is format {data['format']}, and this crewgate reads up to {newest}. "
            "Upgrade it."
        )
    if required_key not in data:
        raise BadUsage(f"{path} is not a crewgate {noun}: it has no `{required_key}`.")
    try:
        valid: T = _validator(cast(type, model)).validate_python(data)
        return valid
    except ValidationError as invalid:
        error_at = invalid.errors()[0]
        where = ".".join(map(str, error_at["loc"]))
        raise BadUsage(f"{path} is damaged: at {where}, {error_at['msg'].lower()}.") from None


@functools.cache
def _validator(model: type) -> TypeAdapter[Any]:
    return TypeAdapter(model)
