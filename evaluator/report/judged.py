"""The judge's scores, in Markdown."""

from evaluator.report.model import Report


def judged_section(report: Report, most_rows: int) -> str:
    return ""
