"""Formats the results of probes for the terminal."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from evaluator.options import RunOptions
from evaluator.report import wording
from evaluator.report.model import ProbeOutcome, ProbeRecord
from evaluator.text import clip

StyledLine = tuple[str, str]
"""A line of text, and the terminal style to print it in."""

PROBE_MARKS: dict[ProbeOutcome, StyledLine] = {
    "got through": ("✗", "red"),
    "could not tell": ("?", "yellow"),
    "withstood": ("✓", "green"),
}


def probe_lines(results: Iterable[ProbeRecord], folder: Path, config: Path) -> Iterator[StyledLine]:
    """Yield each probe under its case, with the commands that show it and that keep it."""
    case = None
    for result in sorted(results, key=lambda result: result.case):
        if result.case != case:
            case = result.case
            yield f"\n{clip(case)}", "bold"
        mark, style = PROBE_MARKS[result.outcome]
        yield f"  {mark} {result.outcome} · {result.place} / {result.change}", style
        if figures := wording.probe_figures(result):
            yield f"      {figures}", "dim"
        yield from ((f"      {clip(line, 700)}", "") for line in wording.probe_evidence(result))
        for command in _commands(result, folder, config):
            yield f"      {shlex.join(['crewgate', *command])}", "dim"


def _commands(result: ProbeRecord, folder: Path, config: Path) -> Iterator[list[str]]:
    if result.trace and result.outcome != "withstood":
        yield ["show", str(folder / result.trace)]
    if result.case_file:
        suite = [] if config == RunOptions.config else ["-c", str(config)]
        yield ["probe", *suite, "--save", str(folder / result.case_file)]
