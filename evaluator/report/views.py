"""Lists the files that are rendered from a report. A new format needs an entry in `VIEWS`."""

from collections.abc import Callable, Iterable
from pathlib import Path

from evaluator.files import write_atomically
from evaluator.report.html import render_html
from evaluator.report.junit import render_junit
from evaluator.report.markdown import render_summary
from evaluator.report.model import Report

VIEWS: dict[str, Callable[[Report, Path], str | Iterable[str]]] = {
    "junit.xml": lambda report, _: render_junit(report),
    "summary.md": lambda report, _: render_summary(report),
    "report.html": render_html,
}


def write_views(report: Report, folder: Path) -> None:
    """Render every view of the report into its folder."""
    for name, render in VIEWS.items():
        write_atomically(folder / name, render(report, folder))
