"""Fills in the HTML template, and inlines the styles and the scripts."""

import base64
import functools
import hashlib
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluator.report import wording
from evaluator.report.html.charts import trend_charts
from evaluator.report.html.data import page_data
from evaluator.report.html.graph import CrewGraphBuilder
from evaluator.report.html.labelling import labelling_data
from evaluator.report.model import Report
from evaluator.text import clip, count, listing, printable

if TYPE_CHECKING:
    import jinja2

_MOST_NOTICES = 6
_STYLES = ("page.css", "cases.css", "trial.css", "labelling.css")
_SCRIPTS = ("dom.js", "trial.js", "cases.js", "labelling.js", "main.js")


def render_html(report: Report, folder: Path) -> Iterator[str]:
    """Return the page in pieces. `folder` holds the report and its traces."""
    graph_builder = CrewGraphBuilder()
    data = page_data(report, folder, graph_builder.add)
    style, script = _source(*_STYLES), _source(*_SCRIPTS)
    return page_template().generate(
        report=report,
        wording=wording,
        figures=list(_figures(report)),
        warnings=list(_warnings(report)),
        notes=list(_notes(report)),
        charts=trend_charts(report.trend),
        graph=graph_builder.graph(report.coverage),
        coverage=report.coverage,
        policy=_policy(style, script),
        style=style,
        script=script,
        data=data,
        labelling=labelling_data(report, folder),
    )


@functools.cache
def page_template() -> "jinja2.Template":
    """Import Jinja and compile the template, which a run can do while its sandbox starts."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
        optimized=False,  # The template is compiled for a single use.
    )
    environment.filters.update(clip=clip, counted=count, pieces=re.compile("`([^`]+)`").split)
    return environment.from_string(_source("page.html.jinja"))


def _source(*names: str) -> str:
    return "\n".join((files(__package__) / name).read_text(encoding="utf-8") for name in names)


def _printable(value: Any) -> Any:
    """Remove control characters from text. Our own markup is a subclass of `str`, and is kept."""
    return printable(value) if type(value) is str else value


def _policy(style: str, script: str) -> str:
    """Return a Content-Security-Policy that allows only our own style, script and images.

    The page can load nothing, and no script can parse text as HTML.
    """
    return (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _figures(report: Report) -> Iterator[tuple[str, str, str]]:
    """Yield the title, value and remark of each figure at the top of the page."""
    if rate := report.pass_rate:
        yield "Pass rate", wording.percent(rate.rate), f"95% interval {wording.interval(rate)}"
    uncounted = {
        "not evaluated": sum(case.errors for case in report.cases),
        "replayed": sum(case.replayed for case in report.cases),
    }
    others = listing(f"{number:,} {what}" for what, number in uncounted.items() if number)
    yield (
        "Trials",
        f"{report.trials:,}",
        f"and {others}" if others else "all graded" * bool(report.trials),
    )
    usage = report.usage
    if usage.live_calls:
        spent = f"{count(usage.tokens, 'token')}, {count(usage.live_calls, 'call')}"
        yield "Cost", wording.dollars(usage.cost_usd).removeprefix("cost "), spent
    sandbox = f"{report.sandbox} sandbox" if report.sandbox else ""
    yield "Time", wording.duration(report.seconds), sandbox


def _warnings(report: Report) -> Iterator[str]:
    yield from filter(
        None, (wording.incomplete_warning(report), wording.suite_drop_warning(report))
    )
    for change in wording.suite_weakenings(report):
        yield f"The suite differs from the default branch's: {change}"
    yield from wording.quarantine_notes(report)
    yield from wording.drift_warnings(report)
    notices = wording.trial_notices(report.cases)
    yield from notices[:_MOST_NOTICES]
    if more := len(notices[_MOST_NOTICES:]):
        yield f"The cases below list {count(more, 'more problem')} inside their trials."


def _notes(report: Report) -> Iterator[str]:
    for dataset in report.datasets:
        yield f"{dataset.name}: {wording.rows_passing(dataset)}"
    yield from wording.shared_causes(report)
    yield from wording.baseline_notes(report)
    yield from report.notes
