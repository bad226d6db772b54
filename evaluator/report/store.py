"""Writes the folder of a run's results: `report.json`, and a file for each trial's trace."""

import dataclasses
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evaluator.errors import BadUsage
from evaluator.files import write_atomically
from evaluator.report.model import Report
from evaluator.report.reading import REPORT_FILE
from evaluator.report.views import VIEWS
from evaluator.secrets import Redactor
from evaluator.text import slug
from evaluator.trace import Trace

_TRACE_FILE = re.compile(r"\d{3,}-.*\.\d+\.json")
# Redaction must not touch the fields that the formats define, whatever a secret's value is.
_FIXED_WORDS = {
    *("kind", "status", "ending", "verdict", "outcome"),
    *("layer", "triage", "role", "unsure", "trace", "cause", "hides"),
}
_FREE_FORM = {"input", "inputs", "output", "result", "readings", "fingerprints"}


class ReportStore:
    """Writes a run's report and traces to its folder, with every secret masked."""

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self.folder, self._redactor = folder, redactor

    def begin(self) -> None:
        """Clear away the last run's results, and nothing else that the folder holds."""
        try:
            is_new = not self.folder.exists()
            (self.folder / "traces").mkdir(parents=True, exist_ok=True)
            if is_new:
                (self.folder / ".gitignore").write_text("*\n")
            for name in (REPORT_FILE, *VIEWS):
                (self.folder / name).unlink(missing_ok=True)
            for path in (self.folder / "traces").iterdir():
                if _TRACE_FILE.fullmatch(path.name):
                    path.unlink()
        except OSError as error:
            raise BadUsage(
                f"--out: cannot write to {self.folder}: {error.strerror}. Name another folder."
            ) from None

    def write_trace(self, index: int, trace: Trace) -> str:
        """Write a trace of the case at this index, and return its path within the folder."""
        name = f"traces/{index + 1:03}-{slug(self._redactor.text(trace.case))}.{trace.trial}.json"
        write_atomically(self.folder / name, _json(self._redacted(dataclasses.asdict(trace))))
        return name

    def redacted(self, report: Report) -> Report:
        """Return the report with every secret masked."""
        masked: Report = self._redacted(report)
        return masked

    def write_report(self, report: Report) -> Report:
        """Write the report and return it as written, which is what every view must be made from."""
        written = self.redacted(report)
        write_atomically(self.folder / REPORT_FILE, _json(written))
        return written

    def _redacted(self, value: Any, key: object = None) -> Any:
        """A record with no secret in it is not copied: a large run has tens of thousands."""
        if key in _FIXED_WORDS:
            return value
        if isinstance(value, BaseModel):
            fields = self._redacted(vars(value))
            return value if fields == vars(value) else value.model_copy(update=fields)
        if isinstance(value, dict) and key not in _FREE_FORM:
            return {name: self._redacted(item, name) for name, item in value.items()}
        if isinstance(value, list | tuple) and key not in _FREE_FORM:
            items = [self._redacted(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        # A number that the format defines, such as a count of tokens, has to stay a number.
        is_masked = key in _FREE_FORM or isinstance(value, str)
        return self._redactor.data(value) if is_masked else value


def _json(data: Any) -> Iterator[str]:
    yield from json.JSONEncoder(indent=1, ensure_ascii=False, default=vars).iterencode(data)
    yield "\n"
