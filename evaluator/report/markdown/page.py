"""The pull request's comment and the job summary: one page, at two depths."""

from collections.abc import Iterator

from evaluator.report import wording
from evaluator.report.markdown.blocks import Depth, bullets, folded, more, paragraphs
from evaluator.report.markdown.cases import other_cases, troubled_cases
from evaluator.report.markdown.coverage import coverage_section
from evaluator.report.markdown.escape import code, fenced, prose
from evaluator.report.markdown.figures import rates_section, spending_section
from evaluator.report.markdown.judge import judge_section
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
    """What a reviewer needs. `variant` tells apart jobs that run the same suite and tier."""
    top, bottom = _heading(report, variant), _footer(report, run_url)
    return _fit(report, top, bottom, Depth(rows=30, explained=5, lines=6), most_bytes)


def render_summary(report: Report) -> str:
    """The same page, with as much as GitHub will take."""
    top, bottom = _heading(report), _footer(report)
    return _fit(report, top, bottom, Depth(rows=2_000, explained=100, lines=50), SUMMARY_BYTES)


def _fit(report: Report, top: str, bottom: str, depth: Depth, most_bytes: int) -> str:
    """Show fewer things until the page fits. Cutting its text could leave a fence open."""
    while True:
        page = paragraphs(top, *_body(report, depth), bottom) + "\n"
        if len(page.encode()) <= most_bytes or not depth.rows:
            return page
        depth = depth.halved()


def _body(report: Report, depth: Depth) -> Iterator[str]:
    if report.usage.live_calls or wording.any_graded(report):
        yield " · ".join(prose(part, 200) for part in wording.totals(report))
    yield from _alerts(report, depth)
    # Notes qualify a pass and explain an error. After a failure, what broke comes first.
    first, last = ([], report.notes) if report.verdict == "fail" else (report.notes, [])
    yield bullets(first, prose, depth.rows, "note")
    yield _datasets(report, depth)
    yield from troubled_cases(report, depth)
    yield from _divergences(report, depth)
    yield bullets([*last, *wording.beside_baseline(report)], prose, depth.rows, "note")
    yield prose(wording.trend(report.trend))
    drifting = list(wording.drifting(report))
    yield bullets(drifting, lambda line: f"📉 {prose(line)}", depth.lines, "drifting case")
    yield judge_section(report, depth.rows)
    yield rates_section(report)
    yield spending_section(report, depth.rows)
    if any(record.outcome != "error" for case in report.cases for record in case.records):
        yield coverage_section(report.coverage, depth.lines)
    yield from other_cases(report, depth)


def _alerts(report: Report, depth: Depth) -> Iterator[str]:
    if cut_short := wording.cut_short(report):
        yield f"> [!WARNING]\n> {cut_short}"
    if report.problem:
        yield fenced(_both_ends(report.problem))
    if drop := wording.broad_drop(report):
        yield f"> [!CAUTION]\n> {prose(drop, 1_000)}"
    if weakened := wording.weakened(report):
        yield "⚠️ **The suite asks less, or something else, than on the default branch**"
        # A long list must not push the cases off the first screen.
        first, rest = weakened[: depth.lines], weakened[depth.lines :]
        yield bullets(first, _change, depth.lines, "change")
        yield folded(count(len(rest), "more change"), bullets(rest, _change, depth.rows, "change"))


def _change(line: str) -> str:
    return prose(line, 900)


def _heading(report: Report, variant: str = "") -> str:
    parts = [f"{_ICONS[report.verdict]} {wording.headline(report)}", prose(report.tier, 40)]
    if report.suite != "crewgate.yaml":
        parts.append(code(report.suite))
    parts.append(prose(variant, 60))
    if report.commit:
        parts.append(code(report.commit[:7]))
    if wording.cut_short(report):
        parts.append("incomplete")
    return "### " + " · ".join(filter(None, parts))


def _both_ends(problem: str) -> str:
    """The cause comes first, and a log says most in its last lines."""
    if len(problem) <= _PROBLEM_START + _PROBLEM_END:
        return problem
    return f"{problem[:_PROBLEM_START]}\n…\n{problem[-_PROBLEM_END:]}"


def _datasets(report: Report, depth: Depth) -> str:
    return bullets(
        sorted(report.datasets, key=lambda dataset: dataset.verdict == "pass"),
        lambda each: f"{_ICONS[each.verdict]} {code(each.name)}: {wording.rows_passing(each)}",
        depth.rows,
        "dataset",
    )


def _divergences(report: Report, depth: Depth) -> Iterator[str]:
    divergences = list(wording.divergences(report).items())
    for divergence, names in divergences[: depth.explained]:
        yield prose(wording.went_live(divergence, names))
        if diff := divergence.diff:
            yield fenced(diff[:_LONGEST_DIFF] + "…" * (len(diff) > _LONGEST_DIFF), "diff")
    yield more(len(divergences) - depth.explained, "ended replay")


def _footer(report: Report, run_url: str | None = None) -> str:
    sandbox = report.sandbox and f"{report.sandbox} sandbox"
    facts = (f"crewgate {report.crewgate}", report.framework, sandbox)
    parts = [prose(fact, 80) for fact in facts if fact]
    if run_url:
        parts.insert(0, f"[Full results and traces]({run_url})")
    return f"<sub>{' · '.join(parts)}</sub>"
