"""Talks to the GitHub Actions runner, through workflow commands and its output files."""

import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evaluator.text import escape_for_log

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_LONGEST_MESSAGE = 4_000


@dataclass(frozen=True, kw_only=True)
class WorkflowAnnotation:
    """A message that GitHub shows on the job's page, and on a line of a file if one is given."""

    level: Literal["error", "warning", "notice"]
    message: str
    title: str = "crewgate"
    file: str | None = None
    line: int | None = None


def annotate(note: WorkflowAnnotation) -> None:
    """Print the workflow command that creates an annotation."""
    properties = {"file": note.file, "line": note.line, "title": note.title}
    listed = ",".join(
        f"{name}={escape_for_log(str(value)).translate(_IN_PROPERTY)}"
        for name, value in properties.items()
        if value
    )
    message = escape_for_log(note.message)[:_LONGEST_MESSAGE].translate(_IN_MESSAGE)
    print(f"::{note.level} {listed}::{message}", flush=True)


def warn(message: str) -> None:
    """Show a warning on the job's page."""
    annotate(WorkflowAnnotation(level="warning", message=message))


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Make the runner ignore workflow commands in everything that is printed in the block."""
    word = secrets.token_hex(16)
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        sys.stderr.flush()
        print(f"::{word}::", flush=True)


def set_outputs(environ: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    """Set the step's outputs. A random delimiter stops a value from adding other outputs."""
    end = secrets.token_hex(16)
    entries = (f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())
    _append(environ, "GITHUB_OUTPUT", "".join(entries))


def add_summary(environ: Mapping[str, str], markdown: str) -> None:
    """Append Markdown to the job's summary."""
    _append(environ, "GITHUB_STEP_SUMMARY", markdown)


def _append(environ: Mapping[str, str], variable: str, text: str) -> None:
    if not (path := environ.get(variable)):
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        warn(f"Could not write to {variable}: {error}")
