"""Prints the report of a rehearsal in the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from evaluator.rehearsal.model import CrewPart, RehearsalReport
from evaluator.report.terminal import plain_text
from evaluator.text import clip, count, quote

_MOST_NOTICES = 5
_SANDBOXES = {"docker": "in Docker", "local": "on this machine"}


def print_rehearsal(console: Console, report: RehearsalReport, folder: Path) -> None:
    """Print what was found, then how far the project got, then what to do next."""
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in _facts(report):
        table.add_row(label, plain_text(text))
    console.print("", table, "", sep="\n")
    for text, style in _outcome(report, folder):
        console.print(plain_text(text, style), soft_wrap=True)
    if report.next_steps:
        console.print(plain_text("\nNext:", "bold"))
    for number, step in enumerate(report.next_steps, start=1):
        console.print(plain_text(f"{number}. {step}"), soft_wrap=True)


def _facts(report: RehearsalReport) -> Iterator[tuple[str, str]]:
    built = f"{report.framework}, {_SANDBOXES.get(report.sandbox or '')}"
    hosts = f"{', '.join(report.hosts)} (not contacted)"
    variables = f"{', '.join(variable.name for variable in report.variables)} (given stand-ins)"
    facts = {
        "Built": report.framework and built,
        "Entry point": report.entry,
        "Agents": _names(report.agents),
        "Flow steps": _names(report.steps),
        "Handoffs": "\n".join(f"{clip(a, 60)} → {clip(b, 60)}" for a, b in report.handoffs),
        "Tools": ", ".join(clip(tool.name, 60) for tool in report.tools),
        "Models": ", ".join(f"{model.name} at {model.provider}" for model in report.models),
        "Variables": report.variables and variables,
        "Hosts": report.hosts and hosts,
    }
    return ((label, text) for label, text in facts.items() if isinstance(text, str) and text)


def _names(parts: Sequence[CrewPart]) -> str:
    return ", ".join(clip(part.name, 60) + ("" if part.ran else " (did not run)") for part in parts)


def _outcome(report: RehearsalReport, folder: Path) -> Iterator[tuple[str, str]]:
    if report.problem:
        stage = "did not reach a model" if report.framework else "could not be set up"
        yield f"The project {stage}.", "bold red"
        yield report.problem, ""
    else:
        calls = count(sum(case.model_calls for case in report.cases), "call")
        yield "The project builds, starts and reaches a model.", "bold"
        yield f"This was a rehearsal: {calls} got stock answers, and no check was graded.", ""
        if stopped := next((case for case in report.cases if case.stopped_by), None):
            yield f"\nThe case {quote(stopped.name)} stopped early. {stopped.stopped_by}", "yellow"
        notices = list(dict.fromkeys(text for case in report.cases for text in case.notices))
        yield from ((clip(notice, 300), "yellow") for notice in notices[:_MOST_NOTICES])
        if stopped or notices:
            yield "A stock answer or a blocked host can cause that in a healthy crew.", "dim"
    shown = next((case for case in report.cases if case.stopped_by), None)
    for case in [shown] if shown else report.cases[:1]:
        yield f"To see each step: crewgate show {folder / case.trace}", "dim"
