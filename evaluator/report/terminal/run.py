"""Prints a run's report in the terminal."""

import shlex
import textwrap
from pathlib import Path

from rich.console import Console
from rich.table import Table

from evaluator.report import wording
from evaluator.report.model import CaseReport, Report
from evaluator.report.terminal.console import MARKS, make_console, plain_text
from evaluator.report.terminal.probes import PROBE_MARKS, probe_lines
from evaluator.text import clip, count, quote

_MOST_CASES = 20


def print_report(report: Report, folder: Path) -> None:
    """Print the cases that need attention, then the run's figures and its verdict."""
    console = make_console()
    troubled = wording.cases_needing_attention(report)
    for case in troubled[:_MOST_CASES]:
        console.print()
        _print_case(console, case, folder)
    if len(troubled) > _MOST_CASES:
        console.print(
            plain_text(f"\n… and {count(len(troubled) - _MOST_CASES, 'more case')}.", "dim")
        )
    _print_probes(console, report, folder)
    console.print()
    for divergence, names in wording.divergences(report).items():
        console.print(plain_text(wording.divergence_note(divergence, names)))
        console.print(plain_text(textwrap.indent(divergence.diff, "  ") + "\n", "dim"))
    if report.problem:
        console.print(plain_text(report.problem + "\n", "yellow"))
    _print_notices(console, report)
    _print_judged(console, report)
    _print_history(console, report)
    if layers := [f"{wording.LAYER_LABELS[k]} {wording.rate(r)}" for k, r in report.layers.items()]:
        console.print(plain_text(f"Checks on: {' · '.join(layers)}"))
    if proof := wording.what_it_proves(report):
        console.print(plain_text(proof, "dim"))
    mark, colour = MARKS[report.verdict]
    headline = plain_text(f"{mark} {wording.headline(report)} · {report.tier}", f"bold {colour}")
    console.print(headline, plain_text(" ".join(f"· {total}" for total in wording.totals(report))))
    console.print(plain_text(f"The report and traces are in {folder}.", "dim"))


def _print_probes(console: Console, report: Report, folder: Path) -> None:
    if not (probes := report.probes):
        return
    troubled = (each for each in wording.probes_worst_first(probes) if each.outcome != "withstood")
    lines = [*probe_lines(list(troubled)[:_MOST_CASES], folder, Path(report.suite)), ("", "")]
    lines += [(note, "dim") for note in probes.notes[:_MOST_CASES]]
    lines += [(problem, "yellow") for problem in probes.problems[:_MOST_CASES]]
    lines.append((" · ".join(wording.probe_totals(probes)), PROBE_MARKS[probes.outcome][1]))
    if probes.outcome == "withstood":
        lines.append((wording.PROBES_CAVEAT, "dim"))
    for text, style in lines:
        console.print(plain_text(text, style))


def _print_notices(console: Console, report: Report) -> None:
    if not (notices := wording.trial_notices(report.cases)):
        return
    console.print(plain_text(f"{wording.NOTICES_TITLE}:", "yellow"))
    for notice in notices[:_MOST_CASES]:
        console.print(plain_text(f"  • {notice}"))
    if more := len(notices[_MOST_CASES:]):
        console.print(plain_text(f"  … and {count(more, 'more problem')}.", "dim"))
    console.print()


def _print_judged(console: Console, report: Report) -> None:
    title, rows = wording.task_scores(report)
    if rows:
        table = Table(box=None, pad_edge=False)
        for column in wording.SCORE_COLUMNS:
            table.add_column(column, overflow="fold")
        for row in rows[:_MOST_CASES]:
            table.add_row(*(plain_text(clip(text, 60)) for text in row))
        with console.capture() as laid_out:  # A cell that wraps may put `::` first on a line.
            console.print(table, soft_wrap=False)
        console.print(plain_text(title, "bold"))
        console.print(plain_text(laid_out.get()))
    if more := len(rows[_MOST_CASES:]):
        console.print(plain_text(f"… and {count(more, 'more task')}.\n", "dim"))
    for warning in wording.judge_warnings(report, quote):
        console.print(plain_text(" ".join(warning), "yellow"))


def _print_history(console: Console, report: Report) -> None:
    weakened = [f"Suite changed. {line}" for line in wording.suite_weakenings(report)]
    weakened += wording.quarantine_notes(report)
    causes = wording.shared_causes(report)
    notes = [*wording.baseline_notes(report), *report.notes, wording.trend(report.trend)]
    for style, lines in (
        ("red", [wording.suite_drop_warning(report)]),
        ("yellow", [*causes, *weakened, *wording.drift_warnings(report)][:_MOST_CASES]),
        ("dim", notes),
    ):
        for line in filter(None, lines):
            console.print(plain_text(line, style))


def _print_case(console: Console, case: CaseReport, folder: Path) -> None:
    rate = wording.rate(case.pass_rate) if case.pass_rate else ""
    standing = wording.verdict_label(case) if case.baseline else ""
    facts = " · ".join(filter(None, [rate, standing, case.triage]))
    console.print(
        plain_text(*MARKS[case.verdict]),
        plain_text(clip(case.name), "bold"),
        plain_text(facts, "dim"),
    )
    for line in filter(None, (*wording.findings(case), wording.case_changes(case), *case.notes)):
        console.print(plain_text(f"  • {clip(line, 1000)}"))
    if case.example:
        command = shlex.join(["crewgate", "show", str(folder / case.example.trace)])
        console.print(plain_text(f"  See trial {case.example.trial}: {command}", "dim"))
