"""A report in the terminal."""

import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text

from evaluator.report import phrases
from evaluator.report.log import log_lines
from evaluator.report.model import CaseReport, Report
from evaluator.text import clip, count

MARKS = {
    "pass": ("✓", "green"),
    "fail": ("✗", "red"),
    "unsure": ("?", "yellow"),
    "known": ("~", "yellow"),
    "error": ("!", "yellow"),
    "skipped": ("-", "dim"),
}
_MOST_CASES = 20


def safe(text: str, style: str = "") -> Text:
    """As `Text`, rich reads no markup in it."""
    return Text(log_lines(text), style)


def terminal() -> Console:
    return Console(soft_wrap=True, highlight=False)


def print_report(report: Report, folder: Path) -> None:
    console = terminal()
    troubled = phrases.troubled(report)
    for case in troubled[:_MOST_CASES]:
        console.print()
        _print_case(console, case, folder)
    if len(troubled) > _MOST_CASES:
        console.print(safe(f"\n… and {count(len(troubled) - _MOST_CASES, 'more case')}.", "dim"))
    console.print()
    if report.problem:
        console.print(safe(report.problem + "\n", "yellow"))
    for note in report.notes:
        console.print(safe(note, "dim"))
    if layers := [f"{layer} {phrases.rate(rate)}" for layer, rate in report.layers.items()]:
        console.print(safe(f"By layer: {' · '.join(layers)}"))
    mark, colour = MARKS[report.verdict]
    headline = safe(f"{mark} {phrases.headline(report)} · {report.tier}", f"bold {colour}")
    console.print(headline, safe(" ".join(f"· {total}" for total in phrases.totals(report))))
    console.print(safe(f"The report and traces are in {folder}.", "dim"))


def _print_case(console: Console, case: CaseReport, folder: Path) -> None:
    rate = phrases.rate(case.pass_rate) if case.pass_rate else ""
    console.print(safe(*MARKS[case.verdict]), safe(clip(case.name), "bold"), safe(rate, "dim"))
    for line in (*phrases.findings(case), *case.notes):
        console.print(safe(f"  • {clip(line, 1000)}"))
    if case.example:
        command = shlex.join(["crewgate", "show", str(folder / case.example.trace)])
        console.print(safe(f"  See trial {case.example.trial}: {command}", "dim"))
