"""Describes the judge's results in a run."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from evaluator.checks.judgement import Judgement
from evaluator.report.model import Report
from evaluator.text import count, listing

SCORE_COLUMNS = ("Case", "Task", "Agent", "Mean", "Range")

_NAMED_CASES = 5


def judgements(report: Report) -> Iterator[tuple[str, int, str, Judgement]]:
    """Yield every judgement in the report, with its case's name, trial number and check key."""
    for case in report.cases:
        for record in case.records:
            for check in record.checks:
                if check.judged:
                    yield case.name, record.number, check.check, check.judged


def judge_warnings(report: Report, name: Callable[[str, int], str]) -> Iterator[tuple[str, str]]:
    """Yield warnings about the judge, each as a title and the text that follows it.

    `name` formats a case's name for the view, given the name and a maximum length.
    """

    def where(trials: Sequence[tuple[str, int]]) -> str:
        cases = dict.fromkeys(case for case, _ in trials)
        names = listing((name(case, 60) for case in cases), most=_NAMED_CASES)
        return f"in {count(len(set(trials)), 'trial')} of {names}"

    found = list(judgements(report))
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
    """Return a title and the rows for `SCORE_COLUMNS`, lowest score first. There may be none."""
    tasks: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    means: dict[str, list[float]] = defaultdict(list)
    for case, _, key, judged in judgements(report):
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


def _range(scores: Sequence[float]) -> str:
    return "–".join(dict.fromkeys(f"{end(scores):.1f}" for end in (min, max)))
