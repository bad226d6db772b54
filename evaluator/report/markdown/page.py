"""Renders the pull request comment and the job summary, which is a longer form of it."""

from collections.abc import Iterator

from evaluator.report import wording
from evaluator.report.markdown.blocks import (
    PageLimits,
    bullets,
    collapsed,
    omitted_note,
    paragraphs,
)
from evaluator.report.markdown.cases import other_cases, problem_cases
from evaluator.report.markdown.coverage import coverage_section
from evaluator.report.markdown.escape import code, fenced, prose
from evaluator.report.markdown.figures import rates_section, spending_section
from evaluator.report.markdown.judge import judge_section
from evaluator.report.markdown.probes import probes_section
from evaluator.report.model import Report
from evaluator.text import count

# GitHub takes 65,536 characters in a comment and 1 MiB in a summary. The rest is for a marker.
COMMENT_BYTES = 60_000
SUMMARY_BYTES = 1_000_000

_ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️"}
_PROBLEM_START, _PROBLEM_END = 1_500, 3_500
_LONGEST_DIFF = 1_000


def render_comment(
    report: Report,
    *,
    run_url: str | None = None,
    variant: str = "",
    most_bytes: int = COMMENT_BYTES,
) -> str:
    """Render the pull request comment, shortened as needed to fit in `most_bytes`.

    `variant` tells apart jobs that run the same suite and tier.
    """
    top, bottom = _heading(report, variant), _footer(report, run_url)
    return _fit(report, top, bottom, PageLimits(rows=30, explained=5, lines=6), most_bytes)


def render_summary(report: Report) -> str:
    """Render the job summary: the same page as the comment, as long as GitHub allows."""
    top, bottom = _heading(report), _footer(report)
    return _fit(report, top, bottom, PageLimits(rows=2_000, explained=100, lines=50), SUMMARY_BYTES)


def _fit(report: Report, top: str, bottom: str, limits: PageLimits, most_bytes: int) -> str:
    """Show fewer things until the page fits. Cutting its text could leave a fence open."""
    while True:
        page = paragraphs(top, *_body(report, limits), bottom) + "\n"
        if len(page.encode()) <= most_bytes or not limits.rows:
            return page
        limits = limits.halved()


def _body(report: Report, limits: PageLimits) -> Iterator[str]:
    yield prose(wording.what_it_proves(report), 1_000)
    if report.usage.live_calls or wording.any_graded(report):
        yield " · ".join(prose(part, 200) for part in wording.totals(report))
    yield from _alerts(report, limits)
    # Notes qualify a pass and explain an error. After a failure, what broke comes first.
    first, last = ([], report.notes) if report.verdict == "fail" else (report.notes, [])
    yield bullets(first, prose, limits.rows, "note")
    yield _datasets(report, limits)
    yield from problem_cases(report, limits)
    yield probes_section(report.probes, limits)
    yield from _notices(report, limits)
    yield from _divergences(report, limits)
    yield bullets([*last, *wording.baseline_notes(report)], prose, limits.rows, "note")
    yield prose(wording.trend(report.trend))
    drifting = list(wording.drift_warnings(report))
    yield bullets(drifting, lambda line: f"📉 {prose(line)}", limits.lines, "drifting case")
    yield judge_section(report, limits)
    yield rates_section(report)
    yield spending_section(report, limits.rows)
    if any(record.outcome != "error" for case in report.cases for record in case.records):
        yield coverage_section(report.coverage, limits.lines)
    yield from other_cases(report, limits)


def _alerts(report: Report, limits: PageLimits) -> Iterator[str]:
    if cut_short := wording.incomplete_warning(report):
        yield f"> [!WARNING]\n> {cut_short}"
    if report.problem:
        yield fenced(_both_ends(report.problem))
    if drop := wording.suite_drop_warning(report):
        yield f"> [!CAUTION]\n> {prose(drop, 1_000)}"
    quarantines = list(wording.quarantine_notes(report))
    yield bullets(quarantines, lambda note: f"🚧 {_long_line(note)}", limits.lines, "quarantine")
    if weakened := wording.suite_weakenings(report):
        yield "⚠️ **The suite is weaker than on the default branch, or checks other things**"
        # A long list must not push the cases off the first screen.
        first, rest = weakened[: limits.lines], weakened[limits.lines :]
        yield bullets(first, _long_line, limits.lines, "change")
        yield collapsed(
            count(len(rest), "more change"), bullets(rest, _long_line, limits.rows, "change")
        )


def _long_line(line: str) -> str:
    return prose(line, 900)


def _heading(report: Report, variant: str = "") -> str:
    parts = [f"{_ICONS[report.verdict]} {wording.headline(report)}", prose(report.tier, 40)]
    if report.suite != "crewgate.yaml":
        parts.append(code(report.suite))
    parts.append(prose(variant, 60))
    if report.commit:
        parts.append(code(report.commit[:7]))
    if wording.incomplete_warning(report):
        parts.append("incomplete")
    return "### " + " · ".join(filter(None, parts))


def _both_ends(problem: str) -> str:
    """Cut the middle of a long error. The cause comes first, and a log says most at its end."""
    if len(problem) <= _PROBLEM_START + _PROBLEM_END:
        return problem
    return f"{problem[:_PROBLEM_START]}\n…\n{problem[-_PROBLEM_END:]}"


def _datasets(report: Report, limits: PageLimits) -> str:
    return bullets(
        sorted(report.datasets, key=lambda dataset: dataset.verdict == "pass"),
        lambda each: f"{_ICONS[each.verdict]} {code(each.name)}: {wording.rows_passing(each)}",
        limits.rows,
        "dataset",
    )


def _notices(report: Report, limits: PageLimits) -> Iterator[str]:
    """These are never collapsed, since a green comment must not hide them."""
    if notices := wording.trial_notices(report.cases):
        yield f"⚠️ **{wording.NOTICES_TITLE}**"
        yield bullets(notices, _long_line, limits.lines, "problem")


def _divergences(report: Report, limits: PageLimits) -> Iterator[str]:
    divergences = list(wording.divergences(report).items())
    for divergence, names in divergences[: limits.explained]:
        yield prose(wording.divergence_note(divergence, names))
        if diff := divergence.diff:
            yield fenced(diff[:_LONGEST_DIFF] + "…" * (len(diff) > _LONGEST_DIFF), "diff")
    yield omitted_note(len(divergences) - limits.explained, "replay difference")


def _footer(report: Report, run_url: str | None = None) -> str:
    sandbox = report.sandbox and f"{report.sandbox} sandbox"
    facts = (f"crewgate {report.crewgate}", report.framework, sandbox)
    parts = [prose(fact, 80) for fact in facts if fact]
    if run_url:
        parts.insert(0, f"[Full results and traces]({run_url})")
    return f"<sub>{' · '.join(parts)}</sub>"
