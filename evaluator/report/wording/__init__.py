"""A report in plain words, so that every view says the same thing."""

from evaluator.report.wording.history import (
    beside_baseline,
    broad_drop,
    case_changes,
    drifting,
    shared_cause,
    trend,
    weakened,
    what_changed,
)
from evaluator.report.wording.judge import SCORE_COLUMNS, judge_warnings, judgements, task_scores
from evaluator.report.wording.numbers import dollars, duration, interval, percent, rate
from evaluator.report.wording.results import (
    any_graded,
    divergences,
    findings,
    headline,
    how_often,
    rows_passing,
    standing,
    totals,
    troubled,
    went_live,
)

__all__ = [
    "SCORE_COLUMNS",
    "any_graded",
    "beside_baseline",
    "broad_drop",
    "case_changes",
    "divergences",
    "dollars",
    "drifting",
    "duration",
    "findings",
    "headline",
    "how_often",
    "interval",
    "judge_warnings",
    "judgements",
    "percent",
    "rate",
    "rows_passing",
    "shared_cause",
    "standing",
    "task_scores",
    "totals",
    "trend",
    "troubled",
    "weakened",
    "went_live",
    "what_changed",
]
