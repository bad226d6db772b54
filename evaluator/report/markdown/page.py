"""The pull request's comment and the job summary: one page, at two depths."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from evaluator.checks.base import Layer
from evaluator.report import wording
from evaluator.report.markdown.coverage import coverage_section
from evaluator.report.markdown.diagram import sequence_diagram
from evaluator.report.markdown.escape import cell, code, fenced, prose
from evaluator.report.markdown.judge import judged_section
from evaluator.report.model import CaseReport, Report, UsageTotals
from evaluator.text import count

# GitHub takes 65,536 characters in a comment and 1 MiB in a summary. The rest is for a marker.
COMMENT_BYTES = 60_000
SUMMARY_BYTES = 1_000_000

_ICONS = {"pass": "✅", "fail": "❌", "error": "⚠️"}
_SHOWN_K = (1, 2, 3, 5, 10, 20)
_PROBLEM_START, _PROBLEM_END = 1_500, 3_500
_LONGEST_COMMAND = 1_000

Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class _Depth:
    """How many of each thing a page shows."""

    rows: int
    explained: int
    lines: int

    def halved(self) -> "_Depth":
        return _Depth(rows=self.rows // 2, explained=self.explained // 2, lines=self.lines // 2)


def render_comment(
    report: Report,
    *,
    run_url: str | None = None,
    variant: str = "",
    most_bytes: int = COMMENT_BYTES,
) -> str:
    """What a reviewer needs. `variant` tells apart jobs that run the same suite and tier."""
    top, bottom = _heading(report, variant), _footer(report, run_url)
    return _fit(report, top, bottom, _Depth(rows=30, explained=5, lines=6), most_bytes)


def render_summary(report: Report) -> str:
    """The same page, with as much as GitHub will take."""
    top, bottom = _heading(report), _footer(report)
    return _fit(report, top, bottom, _Depth(rows=2_000, explained=100, lines=50), SUMMARY_BYTES)


def _fit(report: Report, top: str, bottom: str, depth: _Depth, most_bytes: int) -> str:
    """Show fewer things until the page fits. Cutting its text could leave a fence open."""
    while True:
        page = "\n\n".join(filter(None, [top, *_body(report, depth), bottom])) + "\n"
        if len(page.encode()) <= most_bytes or not depth.rows:
            return page
        depth = depth.halved()


def _body(report: Report, depth: _Depth) -> Iterator[str]:
    if report.usage.live_calls or wording.any_graded(report):
        yield " · ".join(prose(part, 200) for part in wording.totals(report))
    if not report.complete and wording.any_graded(report):
        yield "> [!WARNING]\n> The run was cut short. Only the trials that finished are counted."
    if report.problem:
        yield fenced(_both_ends(report.problem))
    if drop := wording.broad_drop(report):
        yield f"> [!CAUTION]\n> {prose(drop, 1_000)}"
    if weakened := wording.weakened(report):
        yield "⚠️ **The suite asks less, or something else, than on the default branch**"
        yield _bullets(weakened, lambda line: prose(line, 900), depth.rows, "change")
    yield _bullets(report.notes, prose, depth.rows, "note")
    yield _datasets(report, depth)
    yield from _trouble(report, depth)
    yield from _divergences(report, depth)
    yield _bullets(list(wording.beside_baseline(report)), prose, depth.rows, "note")
    yield prose(wording.trend(report.trend))
    drifting = list(wording.drifting(report))
    yield _bullets(drifting, lambda line: f"📉 {prose(line)}", depth.lines, "drifting case")
    yield judged_section(report, depth.rows)
    yield _rates(report)
    yield _spending(report, depth)
    yield coverage_section(report.coverage, depth.lines)
    yield from _untroubled(report, depth)


def _heading(report: Report, variant: str = "") -> str:
    parts = [f"{_ICONS[report.verdict]} {wording.headline(report)}", prose(report.tier, 40)]
    if report.suite != "crewgate.yaml":
        parts.append(code(report.suite))
    parts.append(prose(variant, 60))
    if report.commit:
        parts.append(code(report.commit[:7]))
    if not report.complete and wording.any_graded(report):
        parts.append("incomplete")
    return "### " + " · ".join(filter(None, parts))


def _both_ends(problem: str) -> str:
    """The cause comes first, and a log says most in its last lines."""
    if len(problem) <= _PROBLEM_START + _PROBLEM_END:
        return problem
    return f"{problem[:_PROBLEM_START]}\n…\n{problem[-_PROBLEM_END:]}"


def _datasets(report: Report, depth: _Depth) -> str:
    return _bullets(
        sorted(report.datasets, key=lambda dataset: dataset.verdict == "pass"),
        lambda each: f"{_ICONS[each.verdict]} {code(each.name)}: {wording.rows_passing(each)}",
        depth.rows,
        "dataset",
    )


def _trouble(report: Report, depth: _Depth) -> Iterator[str]:
    cases = wording.troubled(report)
    yield _case_table(cases, depth)
    yield _bullets([wording.shared_cause(c) for c in report.causes], prose, depth.lines, "cause")
    explained = [case for case in cases if wording.findings(case) or case.notes]
    for number, case in enumerate(explained[: depth.explained]):
        yield from _explanation(case, depth, unfolded=number == 0 and case.blocking)
    yield _more(len(explained) - depth.explained, "explanation")


def _case_table(cases: Sequence[CaseReport], depth: _Depth) -> str:
    columns: dict[str, Callable[[CaseReport], str]] = {
        "Case": lambda case: cell(case.name),
        "Pass rate (95% interval)": _case_rate,
        "Baseline": _baseline,
        "Minimum": lambda case: wording.percent(case.min_pass_rate),
        "Verdict": _verdict,
        "Triage": lambda case: case.triage or "",
    }
    shown = cases[: depth.rows]
    filled = {title: column for title, column in columns.items() if any(map(column, shown))}
    table = _table(list(filled), ([column(case) for column in filled.values()] for case in shown))
    return f"{table}\n\n{_more(len(cases) - depth.rows, 'case')}".strip()


def _case_rate(case: CaseReport) -> str:
    parts = []
    if case.pass_rate:
        parts.append(f"{case.passed}/{case.trials} ({wording.interval(case.pass_rate)})")
    if case.replayed:
        failed = any(each.replayed and each.outcome == "fail" for each in case.records)
        parts.append("replay failed" if failed else "replayed")
    if case.errors:
        parts.append(f"{case.errors} not graded")
    return ", ".join(parts) or "no trials"


def _baseline(case: CaseReport) -> str:
    if not (baseline := case.baseline):
        return ""
    return f"{baseline.passed}/{baseline.trials}" if baseline.trials else baseline.status


def _verdict(case: CaseReport) -> str:
    clean = case.verdict == "pass" and not case.flaky
    icon = "❌" if case.blocking else "✅" if clean else "⚠️"
    fixed = case.baseline and case.baseline.status == "fixed"
    return f"{icon} {'fixed' if fixed else wording.standing(case)}"


def _explanation(case: CaseReport, depth: _Depth, *, unfolded: bool) -> Iterator[str]:
    yield f"#### {prose(case.name, 120)}"
    yield _bullets(
        case.failures + case.ungraded,
        lambda failure: f"{prose(failure.message)} ({wording.how_often(failure, case)})",
        depth.lines,
        "finding",
    )
    yield " ".join(prose(line) for line in [case.reason, *case.notes[: depth.lines]] if line)
    yield prose(wording.case_changes(case))
    evidence = []
    if (example := case.example) and example.steps:
        evidence.append(f"Trial {example.trial}, traced in {code(example.trace, 200)}:")
        evidence.append(fenced(sequence_diagram(example.steps), "mermaid"))
    if 0 < len(case.reproduce) <= _LONGEST_COMMAND:
        evidence.append(fenced(case.reproduce, "sh"))
    title = "A failing trial, and how to run it again" if example else "How to run it again"
    yield "\n\n".join(evidence) if unfolded else _folded(title, *evidence)


def _divergences(report: Report, depth: _Depth) -> Iterator[str]:
    for divergence, names in list(wording.divergences(report).items())[: depth.explained]:
        yield prose(wording.went_live(divergence, names))
        yield divergence.diff and fenced(divergence.diff[:_LONGEST_COMMAND], "diff")


def _spending(report: Report, depth: _Depth) -> str:
    def figures(usage: UsageTotals) -> list[str]:
        cost = "unknown" if usage.cost_usd is None else f"${usage.cost_usd:,.4f}"
        return [f"{usage.live_calls:,}", f"{usage.tokens:,}", cost]

    payers = sorted(report.spending, key=lambda spend: (spend.role, -spend.usage.tokens))
    rows = (
        [cell(spend.agent or f"({spend.role})"), cell(spend.model), *figures(spend.usage)]
        for spend in payers[: depth.rows]
    )
    paid = [case for case in report.cases if case.usage.live_calls]
    dearest = sorted(paid, key=lambda case: -case.usage.tokens)[: depth.rows]
    columns = ("Calls", "Tokens", "Cost")
    return _folded(
        "Cost by agent, model and case",
        _table(("Agent", "Model", *columns), rows),
        _table(
            ("Case, without its judge", *columns),
            ([cell(c.name), *figures(c.usage)] for c in dearest),
        ),
    )


def _rates(report: Report) -> str:
    layers = [
        (layer, wording.rate(report.layers[layer]))
        for layer in get_args(Layer)
        if layer in report.layers
    ]
    ks = sorted(k for k in report.pass_k if k in _SHOWN_K or k == max(report.pass_k))
    chances = ", ".join(f"pass^{k} {wording.percent(report.pass_k[k])}" for k in ks)
    return _folded(
        "Pass rate by layer",
        _table(("Layer", "Pass rate (95% interval)"), layers),
        chances and f"The chance that a case passes k trials in a row: {chances}.",
    )


def _untroubled(report: Report, depth: _Depth) -> Iterator[str]:
    passing = [case for case in report.cases if case.verdict == "pass" and not case.flaky]
    noted = [f"{case.name}: {note}" for case in passing for note in case.notes]
    yield _folded(
        count(len(passing), "passing case"),
        _case_table(passing, depth),
        _bullets(noted, prose, depth.lines, "note"),
    )
    skipped = [case.name for case in report.cases if case.verdict == "skipped"]
    yield _folded(count(len(skipped), "skipped case"), _bullets(skipped, prose, depth.rows, "case"))


def _footer(report: Report, run_url: str | None = None) -> str:
    sandbox = report.sandbox and f"{report.sandbox} sandbox"
    facts = (f"crewgate {report.crewgate}", report.framework, sandbox)
    parts = [prose(fact, 80) for fact in facts if fact]
    if run_url:
        parts.insert(0, f"[Full results and traces]({run_url})")
    return f"<sub>{' · '.join(parts)}</sub>"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join(lines) if len(lines) > 2 else ""


def _bullets(items: Sequence[Item], render: Callable[[Item], str], most: int, noun: str) -> str:
    lines = [*map(render, items[:most]), _more(len(items) - most, noun)]
    return "\n".join(f"- {line}" for line in lines if line)


def _more(hidden: int, noun: str) -> str:
    return f"*{count(hidden, 'more ' + noun)} in the full results.*" if hidden > 0 else ""


def _folded(title: str, *blocks: str) -> str:
    body = "\n\n".join(filter(None, blocks))
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
