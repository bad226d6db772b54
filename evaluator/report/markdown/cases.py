"""Renders the cases: a table of those that need attention, what went wrong, and the rest."""

from collections.abc import Callable, Iterator, Sequence

from evaluator.report import wording
from evaluator.report.markdown.blocks import (
    PageLimits,
    bullets,
    collapsed,
    limited_table,
    omitted_note,
    paragraphs,
)
from evaluator.report.markdown.diagram import sequence_diagram
from evaluator.report.markdown.escape import cell, code, fenced, prose
from evaluator.report.model import CaseReport, Report
from evaluator.text import count

_LONGEST_COMMAND = 1_000


def problem_cases(report: Report, limits: PageLimits) -> Iterator[str]:
    """Yield the table of cases that did not pass cleanly, then an explanation of each."""
    cases = wording.cases_needing_attention(report)
    yield _case_table(cases, limits)
    # A change to the crew is the likeliest cause. If all the cases name the same change, it is
    # shown once, before the explanations.
    changes = set(filter(None, map(wording.case_changes, cases)))
    shared = list(changes) if len(changes) == 1 else []
    yield bullets([*shared, *wording.shared_causes(report)], prose, limits.lines, "cause")
    explained = [case for case in cases if wording.findings(case) or case.notes]
    for number, case in enumerate(explained[: limits.explained]):
        yield from _explanation(case, limits)
        yield "" if shared else prose(wording.case_changes(case))
        yield _evidence(case, unfolded=number == 0 and case.fails_the_run)
    yield omitted_note(len(explained) - limits.explained, "explanation")


def other_cases(report: Report, limits: PageLimits) -> Iterator[str]:
    """Yield collapsed lists of the cases that passed and those that were skipped."""
    passing = [case for case in report.cases if case.verdict == "pass" and not case.flaky]
    noted = [f"{case.name}: {note}" for case in passing for note in case.notes]
    yield collapsed(
        count(len(passing), "passing case"),
        _case_table(passing, limits),
        bullets(noted, prose, limits.lines, "note"),
    )
    skipped = [case.name for case in report.cases if case.verdict == "skipped"]
    yield collapsed(
        count(len(skipped), "skipped case"), bullets(skipped, prose, limits.rows, "case")
    )


def _case_table(cases: Sequence[CaseReport], limits: PageLimits) -> str:
    columns: dict[str, Callable[[CaseReport], str]] = {
        "Case": lambda case: cell(case.name),
        "Pass rate (95% interval)": _case_rate,
        "Baseline": _baseline,
        "Base commit, now": _control,
        "Minimum": lambda case: wording.percent(case.min_pass_rate),
        "Verdict": _verdict,
        "Triage": lambda case: case.triage or "",
    }
    shown = cases[: limits.rows]
    if all(case.fails_the_run and case.triage == "regression" for case in shown):
        # The verdicts already say this, and a sixth column would wrap every row.
        del columns["Triage"]
    filled = {title: column for title, column in columns.items() if any(map(column, shown))}
    return limited_table(
        list(filled), cases, lambda case: [of(case) for of in filled.values()], limits.rows, "case"
    )


def _case_rate(case: CaseReport) -> str:
    parts = []
    if case.pass_rate:
        parts.append(f"{case.passed}/{case.trials} ({wording.interval(case.pass_rate)})")
    if case.replayed:
        failed = any(each.replayed and each.outcome == "fail" for each in case.records)
        parts.append("replay failed" if failed else "replayed")
    if case.errors:
        parts.append(f"{case.errors} not evaluated")
    return ", ".join(parts) or "no trials"


def _baseline(case: CaseReport) -> str:
    if not (baseline := case.baseline):
        return ""
    return f"{baseline.passed}/{baseline.trials}" if baseline.trials else baseline.status


def _control(case: CaseReport) -> str:
    return f"{case.control.passed}/{case.control.trials}" if case.control else ""


def _verdict(case: CaseReport) -> str:
    clean = case.verdict == "pass" and not case.flaky
    icon = "❌" if case.fails_the_run else "✅" if clean else "⚠️"
    fixed = case.baseline and case.baseline.status == "fixed"
    return f"{icon} {'fixed' if fixed else wording.verdict_label(case)}"


def _explanation(case: CaseReport, limits: PageLimits) -> Iterator[str]:
    yield f"#### {prose(case.name, 120)}"
    yield bullets(
        case.failures + case.ungraded,
        lambda failure: f"{prose(failure.message)} ({wording.how_often(failure, case)})",
        limits.lines,
        "finding",
    )
    yield " ".join(prose(line) for line in [case.reason, *case.notes[: limits.lines]] if line)


def _evidence(case: CaseReport, *, unfolded: bool) -> str:
    evidence = []
    if (example := case.example) and example.steps:
        evidence.append(f"Trial {example.trial}, traced in {code(example.trace, 200)}:")
        evidence.append(fenced(sequence_diagram(example.steps), "mermaid"))
    if 0 < len(case.reproduce) <= _LONGEST_COMMAND:
        evidence.append(fenced(case.reproduce, "sh"))
    title = "A failing trial, and how to run it again" if example else "How to run it again"
    return paragraphs(*evidence) if unfolded else collapsed(title, *evidence)
