"""The judge's scores, its reasons and its doubts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from evaluator.checks.judgement import Opinion
from evaluator.report import wording
from evaluator.report.markdown.escape import cell, code, prose
from evaluator.report.model import Report
from evaluator.text import count, listing


def judged_section(report: Report, most_rows: int) -> str:
    warned = (f"⚠️ **{title}** {rest}" for title, rest in wording.judge_warnings(report, code))
    blocks = [*warned, _scores(report, most_rows), _verdicts(report, most_rows)]
    return "\n\n".join(filter(None, blocks))


def _scores(report: Report, most_rows: int) -> str:
    title, rows = wording.task_scores(report)
    cells = [(*(cell(name, 80) for name in row[:3]), *row[3:]) for row in rows]
    return _folded(title, wording.SCORE_COLUMNS, cells, most_rows)


def _verdicts(report: Report, most_rows: int) -> str:
    subjects: dict[tuple[str, str], list[Opinion]] = defaultdict(list)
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
    header = ("Case", "Criterion or metric", "Passed", "The judge's reason, at its worst")
    footer = judges and f"The judge was {judges}."
    return _folded("Criteria and metrics", header, rows, most_rows, footer)


def _rank(opinion: Opinion) -> tuple[int, float]:
    return ("fail", "error", "pass").index(opinion.outcome), min(opinion.scores, default=0)


def _tally(opinions: Sequence[Opinion]) -> str:
    outcomes = Counter(opinion.outcome for opinion in opinions)
    unstable = f", {outcomes['error']} unstable" if outcomes["error"] else ""
    return f"{outcomes['pass']}/{outcomes['pass'] + outcomes['fail']}{unstable}"


def _folded(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], most: int, footer: str = ""
) -> str:
    if not (rows and most):
        return ""
    table = "\n".join(f"| {' | '.join(r)} |" for r in (header, ["---"] * len(header), *rows[:most]))
    more = f"*{count(len(rows) - most, 'more row')} in the full results.*" * (len(rows) > most)
    body = "\n\n".join(filter(None, (table, more, footer)))
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
