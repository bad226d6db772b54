"""A result, as notes on the lines of the suite."""

import os
from collections.abc import Iterable, Iterator, Sequence

from evaluator.errors import FileMistake
from evaluator.github.runner import WorkflowAnnotation
from evaluator.report import wording
from evaluator.report.model import Report
from evaluator.text import clip, count

_MOST = 10  # The runner keeps this many of each level from a step, and drops the rest unsaid.


def annotations_for(
    report: Report, mistakes: Sequence[FileMistake] = ()
) -> list[WorkflowAnnotation]:
    notes = list(_of_mistakes(mistakes) if mistakes else _of_report(report))
    errors = [note for note in notes if note.level == "error"]
    warnings = [note for note in notes if note.level == "warning"]
    # One place is kept for a warning about the comment.
    return _capped(errors, _MOST) + _capped(warnings, _MOST - 1)


def _of_mistakes(mistakes: Iterable[FileMistake]) -> Iterator[WorkflowAnnotation]:
    for mistake in mistakes:
        file = os.path.relpath(mistake.file)
        yield WorkflowAnnotation(
            level="error", message=mistake.message, file=file, line=mistake.line
        )


def _of_report(report: Report) -> Iterator[WorkflowAnnotation]:
    if report.problem:
        yield WorkflowAnnotation(
            level="error", title=wording.headline(report), message=report.problem
        )
    if drop := wording.suite_drop_warning(report):
        yield WorkflowAnnotation(
            level="error", title="A broad drop", message=drop, file=report.suite
        )
    if weakened := "\n".join(wording.suite_weakenings(report)):
        title = "The suite asks less"
        yield WorkflowAnnotation(level="warning", title=title, message=weakened, file=report.suite)
    if drift := "\n".join(wording.drift_warnings(report)):
        yield WorkflowAnnotation(level="warning", title="Drift", message=drift)
    for dataset in report.datasets:
        if dataset.verdict != "pass":
            yield WorkflowAnnotation(
                level="error",
                title=f"dataset {clip(dataset.name, 120)}: {dataset.verdict}",
                message=wording.rows_passing(dataset),
                file=report.suite,
                line=dataset.line,
            )
    for case in wording.cases_needing_attention(report):
        red = case.blocking or (case.verdict == "error" and report.verdict != "pass")
        yield WorkflowAnnotation(
            level="error" if red else "warning",
            title=f"{clip(case.name, 120)}: {wording.verdict_label(case)}",
            message="\n".join(wording.findings(case)) or wording.verdict_label(case),
            file=report.suite,
            line=case.line,
        )


def _capped(notes: list[WorkflowAnnotation], most: int) -> list[WorkflowAnnotation]:
    if len(notes) <= most:
        return notes
    level = notes[0].level
    rest = f"{count(len(notes) - most + 1, f'more {level}')} in the job summary."
    return [*notes[: most - 1], WorkflowAnnotation(level=level, message=rest)]
