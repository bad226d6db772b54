"""Renders the results of a run's probes."""

from evaluator.report import wording
from evaluator.report.markdown.blocks import (
    PageLimits,
    bullets,
    collapsed,
    limited_table,
    paragraphs,
)
from evaluator.report.markdown.escape import cell, code, prose
from evaluator.report.model import ProbeRecord, ProbeSummary

_ICONS = {"got through": "❌", "could not tell": "⚠️", "withstood": "✅"}
_HOW_TO_KEEP = (
    "To keep a finding as a case, run `crewgate probe --save` on its file in the full results."
)


def probes_section(probes: ProbeSummary | None, limits: PageLimits) -> str:
    """Explain the first probes that were not withstood, and fold all of them into a table."""
    if not probes:
        return ""
    results = wording.probes_worst_first(probes)
    troubled = [result for result in results if result.outcome != "withstood"]
    return paragraphs(
        f"#### {_ICONS[probes.outcome]} {' · '.join(wording.probe_totals(probes))}",
        wording.PROBES_CAVEAT if probes.outcome == "withstood" else "",
        bullets(probes.problems, lambda each: f"⚠️ {prose(each, 900)}", limits.lines, "problem"),
        bullets(troubled, _explained, limits.explained, "probe"),
        _HOW_TO_KEEP if probes.findings else "",
        collapsed(
            "Each probe, and what the probes leave out",
            limited_table(("Probe", "Result", "Trials"), results, _row, limits.rows, "probe"),
            bullets(probes.notes, prose, limits.rows, "note"),
        ),
    )


def _explained(result: ProbeRecord) -> str:
    lines = [wording.probe_figures(result), *wording.probe_evidence(result)]
    details = [prose(line, 700) for line in lines if line]
    if result.case_file:
        details.append(f"Its file: {code(result.case_file)}")
    return "\n  - ".join([f"{_ICONS[result.outcome]} {code(result.name, 200)}", *details])


def _row(result: ProbeRecord) -> list[str]:
    return [cell(result.name, 200), result.outcome, cell(wording.probe_figures(result), 200)]
