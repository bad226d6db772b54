"""Writes the folder of a run's results: `report.json`, and a file for each trial's trace."""

import contextlib
import dataclasses
import fcntl
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evaluator.credentials import without_credentials
from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.files import write_atomically
from evaluator.report.model import Report
from evaluator.report.reading import REPORT_FILE, read_report
from evaluator.report.views import VIEWS
from evaluator.secrets import Redactor
from evaluator.text import slug
from evaluator.trace import Trace

PROBE_FOLDER = "probe"
"""The folder, beside the report, that holds the findings and the traces of probes."""

_STALE_REPORT = "report.stale.json"
_TRACE_FILE = re.compile(r"\d{3,}-.*\.\d+\.json")
# Redaction must not touch the fields that the formats define, whatever a secret's value is.
_FIXED_WORDS = {
    *("kind", "status", "ending", "verdict", "outcome"),
    *("layer", "triage", "role", "unsure", "trace", "cause", "hides"),
}
_FREE_FORM = {"input", "inputs", "requested", "output", "result", "readings", "fingerprints"}


@contextlib.contextmanager
def exclusive_use(folder: Path) -> Iterator[None]:
    """Create a folder of results and keep other runs out of it, or raise BadUsage if one is there.

    The lock is on the folder itself. The system releases it however this process ends.
    """
    with _writing_to(folder):
        _create(folder)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadUsage(
                f"--out: another run is writing to {folder}. Wait for it, or name another folder."
            ) from None
        except OSError:
            pass  # Some network file systems cannot lock a folder.
        yield
    finally:
        os.close(descriptor)


def retire_shard_report(folder: Path) -> None:
    """Rename a shard's earlier report, so that it is not merged in place of a run that failed."""
    with contextlib.suppress(BadUsage, OSError):
        if read_report(folder / REPORT_FILE).shard:
            with exclusive_use(folder):
                (folder / REPORT_FILE).replace(folder / _STALE_REPORT)


def _create(folder: Path) -> None:
    """Git is told to ignore the folder only if it is new, since an existing one is the user's."""
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")


@contextlib.contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadUsage(
            f"--out: cannot write to {folder}: {error.strerror}. Name another folder."
        ) from None


class ReportStore:
    """Writes a run's report and traces to its folder, with every secret masked."""

    def __init__(self, folder: Path, redactor: Redactor) -> None:
        self.folder, self._redactor = folder, redactor

    def begin(self) -> None:
        """Clear away the last run's results, and nothing else that the folder holds."""
        with _writing_to(self.folder):
            _create(self.folder)
            (self.folder / "traces").mkdir(exist_ok=True)
            for name in (REPORT_FILE, _STALE_REPORT, *VIEWS):
                (self.folder / name).unlink(missing_ok=True)
            for path in (self.folder / "traces").iterdir():
                if _TRACE_FILE.fullmatch(path.name):
                    path.unlink()

    def write_trace(self, index: int, trace: Trace) -> str:
        """Write a trace of the case at this index, and return its path within the folder."""
        name = f"traces/{index + 1:03}-{slug(self._redactor.text(trace.case))}.{trace.trial}.json"
        write_atomically(
            self.folder / name,
            _json(self._redacted(dataclasses.asdict(without_credentials(trace)))),
        )
        return name

    def copy_from(self, run: Path, pattern: str) -> None:
        """Copy the files that match from another run. A path in its report could point anywhere."""
        for file in run.glob(pattern):
            name = file.relative_to(run)
            try:
                if file.resolve() == run.resolve() / name:  # No link is followed.
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, self.folder / name)
            except OSError as error:
                message = f"Cannot copy {file} to {self.folder}: {error.strerror}."
                raise CannotEvaluate(message) from None

    def copy_probes_from(self, run: Path) -> None:
        """Copy the findings and the traces of another run's probes."""
        for pattern in ("*.yaml", "traces/*.json"):
            self.copy_from(run, f"{PROBE_FOLDER}/{pattern}")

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
