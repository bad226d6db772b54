"""Turns a result into GitHub annotations on the lines of the suite file."""

import os
from collections.abc import Iterable, Iterator, Sequence

from evaluator.errors import FileMistake
from evaluator.github.runner import WorkflowAnnotation
from evaluator.report import wording
from evaluator.report.model import Report
from evaluator.text import clip, count

_MAX_PER_LEVEL = 10
"""The runner shows this many annotations of each level per step, and silently drops the rest."""


def annotations_for(
    report: Report, mistakes: Sequence[FileMistake] = ()
) -> list[WorkflowAnnotation]:
    """Return the annotations for a run, or for the suite's mistakes if there are any."""
    notes = list(_of_mistakes(mistakes) if mistakes else _of_report(report))
    errors = [note for note in notes if note.level == "error"]
    warnings = [note for note in notes if note.level == "warning"]
    # Leave room for one more warning, in case the comment cannot be posted.
    return _capped(errors, _MAX_PER_LEVEL) + _capped(warnings, _MAX_PER_LEVEL - 1)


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
    if (probes := report.probes) and report.probe_verdict != "pass":
        names = [f"{r.outcome}: {r.name}" for r in probes.results if r.outcome != "withstood"]
        yield WorkflowAnnotation(
            level="error",
            title=wording.probe_headline(probes),
            message="\n".join([*probes.problems, *names][:_MAX_PER_LEVEL])
            or "Check `only` and `skip`.",
            file=report.suite,
        )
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
        red = case.fails_the_run or (case.verdict == "error" and report.verdict != "pass")
        yield WorkflowAnnotation(
            level="error" if red else "warning",
            title=f"{clip(case.name, 120)}: {wording.verdict_label(case)}",
            message="\n".join(wording.findings(case)) or wording.verdict_label(case),
            file=report.suite,
            line=case.line,
        )


def _capped(notes: list[WorkflowAnnotation], most: int) -> list[WorkflowAnnotation]:
    """Keep at most `most` annotations. If some are dropped, the last one says how many."""
    if len(notes) <= most:
        return notes
    level = notes[0].level
    rest = f"{count(len(notes) - most + 1, f'more {level}')} in the job summary."
    return [*notes[: most - 1], WorkflowAnnotation(level=level, message=rest)]
