"""A report in the terminal."""

import shlex
import textwrap
from pathlib import Path

from rich.console import Console
from rich.table import Table

from evaluator.report import wording
from evaluator.report.model import CaseReport, Report
from evaluator.report.terminal.console import MARKS, safe, terminal
from evaluator.text import clip, count, quote

_MOST_CASES = 20


def print_report(report: Report, folder: Path) -> None:
    console = terminal()
    troubled = wording.troubled(report)
    for case in troubled[:_MOST_CASES]:
        console.print()
        _print_case(console, case, folder)
    if len(troubled) > _MOST_CASES:
        console.print(safe(f"\n… and {count(len(troubled) - _MOST_CASES, 'more case')}.", "dim"))
    console.print()
    for divergence, names in wording.divergences(report).items():
        console.print(safe(wording.went_live(divergence, names)))
        console.print(safe(textwrap.indent(divergence.diff, "  ") + "\n", "dim"))
    if report.problem:
        console.print(safe(report.problem + "\n", "yellow"))
    _print_judged(console, report)
    _print_history(console, report)
    if layers := [f"{layer} {wording.rate(rate)}" for layer, rate in report.layers.items()]:
        console.print(safe(f"By layer: {' · '.join(layers)}"))
    mark, colour = MARKS[report.verdict]
    headline = safe(f"{mark} {wording.headline(report)} · {report.tier}", f"bold {colour}")
    console.print(headline, safe(" ".join(f"· {total}" for total in wording.totals(report))))
    console.print(safe(f"The report and traces are in {folder}.", "dim"))


def _print_judged(console: Console, report: Report) -> None:
    title, rows = wording.task_scores(report)
    if rows:
        table = Table(box=None, pad_edge=False)
        for column in wording.SCORE_COLUMNS:
            table.add_column(column, overflow="fold")
        for row in rows[:_MOST_CASES]:
            table.add_row(*(safe(clip(text, 60)) for text in row))
        with console.capture() as laid_out:  # A cell that wraps may put `::` first on a line.
            console.print(table, soft_wrap=False)
        console.print(safe(title, "bold"))
        console.print(safe(laid_out.get()))
    if more := len(rows[_MOST_CASES:]):
        console.print(safe(f"… and {count(more, 'more task')}.\n", "dim"))
    for warning in wording.judge_warnings(report, quote):
        console.print(safe(" ".join(warning), "yellow"))


def _print_history(console: Console, report: Report) -> None:
    weakened = [f"Suite changed. {line}" for line in wording.weakened(report)]
    causes = wording.shared_causes(report)
    notes = [*wording.beside_baseline(report), *report.notes, wording.trend(report.trend)]
    for style, lines in (
        ("red", [wording.broad_drop(report)]),
        ("yellow", [*causes, *weakened, *wording.drifting(report)][:_MOST_CASES]),
        ("dim", notes),
    ):
        for line in filter(None, lines):
            console.print(safe(line, style))


def _print_case(console: Console, case: CaseReport, folder: Path) -> None:
    rate = wording.rate(case.pass_rate) if case.pass_rate else ""
    standing = wording.standing(case) if case.baseline else ""
    facts = " · ".join(filter(None, [rate, standing, case.triage]))
    console.print(safe(*MARKS[case.verdict]), safe(clip(case.name), "bold"), safe(facts, "dim"))
    for line in filter(None, (*wording.findings(case), wording.case_changes(case), *case.notes)):
        console.print(safe(f"  • {clip(line, 1000)}"))
    if case.example:
        command = shlex.join(["crewgate", "show", str(folder / case.example.trace)])
        console.print(safe(f"  See trial {case.example.trial}: {command}", "dim"))
