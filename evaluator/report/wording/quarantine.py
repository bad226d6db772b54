"""Sentences about the cases that have a quarantine."""

from collections import defaultdict
from collections.abc import Iterator

from evaluator.report.model import CaseReport, Report
from evaluator.text import listing, quote


def quarantine_notes(report: Report) -> Iterator[str]:
    """Yield a note for each quarantine. The rows of a dataset share one."""
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for case in report.cases:
        if case.verdict != "skipped" and (note := _note(case)):
            names[note].append(quote(case.name, 60))
    for (status, detail), cases in names.items():
        yield f"{status}: {listing(cases, most=5)}. {detail}"


def _note(case: CaseReport) -> tuple[str, str] | None:
    if not (case.outline and (quarantine := case.outline.quarantine)):
        return None
    if not case.quarantined:
        advice = "It can block again. Remove its `quarantine`, or give a later date."
        return f"Quarantine ended on {quarantine.until}", advice
    reason = f"Reason: {quote(quarantine.reason)}."
    if case.ready_for_release:
        reason += " It has been steady for a week of nights, so remove its `quarantine`."
    return f"Quarantined until {quarantine.until}", reason
