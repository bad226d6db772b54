"""Renders the judge's scores and reasons, and any warnings about the judge itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from evaluator.checks.judgement import JudgeOpinion
from evaluator.report import wording
from evaluator.report.markdown.blocks import (
    PageLimits,
    bullets,
    collapsed,
    limited_table,
    paragraphs,
)
from evaluator.report.markdown.escape import cell, code, prose
from evaluator.report.model import Report
from evaluator.text import listing


def judge_section(report: Report, limits: PageLimits) -> str:
    """Return the warnings and each judge's record, then collapsed tables of its scores."""
    warned = (f"⚠️ **{title}** {rest}" for title, rest in wording.judge_warnings(report, code))
    measured = bullets(wording.judge_measurements(report), _record, limits.lines, "measurement")
    tables = _scores(report, limits.rows), _opinions(report, limits.rows)
    return paragraphs(*warned, measured, *tables)


def _record(line: str) -> str:
    return f"⚖️ {prose(line)}"


def _scores(report: Report, most_rows: int) -> str:
    title, rows = wording.task_scores(report)
    return collapsed(title, limited_table(wording.SCORE_COLUMNS, rows, _score_cells, most_rows))


def _score_cells(row: Sequence[str]) -> list[str]:
    *names, mean, spread = row
    return [*(cell(name, 80) for name in names), mean, spread]


def _opinions(report: Report, most_rows: int) -> str:
    subjects: dict[tuple[str, str], list[JudgeOpinion]] = defaultdict(list)
    models: dict[str, None] = {}
    for case, _, key, judged in wording.judgements(report):
        models[judged.model] = None
        for opinion in judged.opinions if key != "score" else ():
            subjects[case, opinion.subject].append(opinion)
    worst_first = sorted(subjects.items(), key=lambda each: _rank(min(each[1], key=_rank)))
    rows = [
        (
            cell(case, 80),
            cell(subject),
            _tally(opinions),
            cell(min(opinions, key=_rank).reason, 240),
        )
        for (case, subject), opinions in worst_first
    ]
    judges = listing(prose(model, 60) for model in models if model)
    header = ("Case", "Criterion or metric", "Passed", "The judge's reason for the lowest score")
    opinions_table = limited_table(header, rows, list, most_rows)
    footer = f"The judge was {judges}." if rows and judges else ""
    return collapsed("Criteria and metrics", opinions_table, footer)


def _rank(opinion: JudgeOpinion) -> tuple[int, float]:
    return ("fail", "error", "pass").index(opinion.outcome), min(opinion.scores, default=0)


def _tally(opinions: Sequence[JudgeOpinion]) -> str:
    outcomes = Counter(opinion.outcome for opinion in opinions)
    unstable = f", {outcomes['error']} unstable" if outcomes["error"] else ""
    return f"{outcomes['pass']}/{outcomes['pass'] + outcomes['fail']}{unstable}"
