"""Reading a trace that a report names. The report may have come from a fork."""

from pathlib import Path

from evaluator.errors import BadUsage
from evaluator.report.model import TrialRecord
from evaluator.report.store import read_trace
from evaluator.trace import Trace


def trace_of(record: TrialRecord, folder: Path) -> Trace:
    """`folder` holds the report. Raises BadUsage, whose message has no path of this machine."""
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
