"""The judge's scores: in Markdown, and the parts that the terminal shows too."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from evaluator.checks.judgement import Judgement, Opinion
from evaluator.report.escape import cell, code, prose
from evaluator.report.model import Report
from evaluator.text import count, listing

SCORE_COLUMNS = ("Case", "Task", "Agent", "Mean", "Range")

_NAMED_CASES = 5


def judged_section(report: Report, most_rows: int) -> str:
    warned = (f"⚠️ **{title}** {rest}" for title, rest in warnings(report, code))
    blocks = [*warned, _scores(report, most_rows), _verdicts(report, most_rows)]
    return "\n\n".join(filter(None, blocks))


def _judgements(report: Report) -> Iterator[tuple[str, int, str, Judgement]]:
    """Each with its case, its trial and its check's key."""
    for case in report.cases:
        for record in case.records:
            for check in record.checks:
                if check.judged:
                    yield case.name, record.number, check.check, check.judged


def warnings(report: Report, name: Callable[[str, int], str]) -> Iterator[tuple[str, str]]:
    """Each as a title and the rest of its sentences. `name` writes a case's name, to a length."""

    def where(trials: Sequence[tuple[str, int]]) -> str:
        cases = dict.fromkeys(case for case, _ in trials)
        names = listing((name(case, 60) for case in cases), most=_NAMED_CASES)
        return f"in {count(len(set(trials)), 'trial')} of {names}"

    found = list(_judgements(report))
    if unstable := [(case, trial) for case, trial, _, judged in found if judged.unstable]:
        yield (
            "Unstable judge",
            f"{where(unstable)}. Asked again, it changed its verdict, so those checks count "
            "neither for the crew nor against it. Make the criterion plainer, or use a stronger "
            "judge.",
        )
    if cut := [(case, trial) for case, trial, _, judged in found if judged.cut]:
        yield (
            "Evidence too long for the judge",
            f"{where(cut)}. It was cut to the judge's `max_characters`: the middles of the "
            "longest texts first, then middle steps.",
        )


def task_scores(report: Report) -> tuple[str, list[tuple[str, ...]]]:
    """A title, and rows of plain text under SCORE_COLUMNS, worst first. There may be none."""
    tasks: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    means: dict[str, list[float]] = defaultdict(list)
    for case, _, key, judged in _judgements(report):
        if key == "score" and judged.opinions:
            scores = [statistics.fmean(opinion.scores) for opinion in judged.opinions]
            means[case].append(statistics.fmean(scores))
            for opinion, score in zip(judged.opinions, scores, strict=True):
                tasks[case, opinion.subject, opinion.agent or ""].append(score)
    if not means:
        return "", []
    mean = statistics.fmean(map(statistics.fmean, means.values()))
    return f"Task scores: {mean:.1f} out of 10", [
        (*names, f"{statistics.fmean(s):.1f}", _range(s))
        for names, s in sorted(tasks.items(), key=lambda task: statistics.fmean(task[1]))
    ]


def _scores(report: Report, most_rows: int) -> str:
    title, rows = task_scores(report)
    cells = [(*(cell(name, 80) for name in row[:3]), *row[3:]) for row in rows]
    return _folded(title, SCORE_COLUMNS, cells, most_rows)


def _range(scores: Sequence[float]) -> str:
    return "–".join(dict.fromkeys(f"{end(scores):.1f}" for end in (min, max)))


def _verdicts(report: Report, most_rows: int) -> str:
    subjects: dict[tuple[str, str], list[Opinion]] = defaultdict(list)
    models: dict[str, None] = {}
    for case, _, key, judged in _judgements(report):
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
