"""Talking to the runner: workflow commands on standard output, and the files that it reads."""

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
    level: Literal["error", "warning", "notice"]
    message: str
    title: str = "crewgate"
    file: str | None = None
    line: int | None = None


def annotate(note: WorkflowAnnotation) -> None:
    properties = {"file": note.file, "line": note.line, "title": note.title}
    listed = ",".join(
        f"{name}={escape_for_log(str(value)).translate(_IN_PROPERTY)}"
        for name, value in properties.items()
        if value
    )
    message = escape_for_log(note.message)[:_LONGEST_MESSAGE].translate(_IN_MESSAGE)
    print(f"::{note.level} {listed}::{message}", flush=True)


def warn(message: str) -> None:
    annotate(WorkflowAnnotation(level="warning", message=message))


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Have the runner treat whatever is printed as text."""
    word = secrets.token_hex(16)
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        sys.stderr.flush()
        print(f"::{word}::", flush=True)


def set_outputs(environ: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    end = secrets.token_hex(16)
    entries = (f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())
    _append(environ, "GITHUB_OUTPUT", "".join(entries))


def add_summary(environ: Mapping[str, str], markdown: str) -> None:
    _append(environ, "GITHUB_STEP_SUMMARY", markdown)


def _append(environ: Mapping[str, str], variable: str, text: str) -> None:
    if not (path := environ.get(variable)):
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        warn(f"Could not write to {variable}: {error}")
