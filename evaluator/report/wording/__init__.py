"""Turns a report into plain sentences, so that every view says the same thing."""

from evaluator.report.wording.history import (
    baseline_notes,
    case_changes,
    drift_warnings,
    shared_causes,
    suite_drop_warning,
    suite_weakenings,
    trend,
)
from evaluator.report.wording.judge import SCORE_COLUMNS, judge_warnings, judgements, task_scores
from evaluator.report.wording.measured import (
    LABELLED_CHECKS,
    agreement_record,
    judge_measurements,
    rate_with_interval,
)
from evaluator.report.wording.notices import NOTICES_TITLE, trial_notices
from evaluator.report.wording.numbers import (
    dollars,
    duration,
    interval,
    percent,
    precise_dollars,
    precise_duration,
    rate,
)
from evaluator.report.wording.proof import what_it_proves
from evaluator.report.wording.quarantine import quarantine_notes
from evaluator.report.wording.results import (
    LAYER_LABELS,
    any_graded,
    cases_needing_attention,
    divergence_note,
    divergences,
    findings,
    headline,
    how_often,
    incomplete_warning,
    rows_passing,
    totals,
    verdict_label,
    worst_first_key,
)

__all__ = [
    "LABELLED_CHECKS",
    "LAYER_LABELS",
    "NOTICES_TITLE",
    "SCORE_COLUMNS",
    "agreement_record",
    "any_graded",
    "baseline_notes",
    "case_changes",
    "cases_needing_attention",
    "divergence_note",
    "divergences",
    "dollars",
    "drift_warnings",
    "duration",
    "findings",
    "headline",
    "how_often",
    "incomplete_warning",
    "interval",
    "judge_measurements",
    "judge_warnings",
    "judgements",
    "percent",
    "precise_dollars",
    "precise_duration",
    "quarantine_notes",
    "rate",
    "rate_with_interval",
    "rows_passing",
    "shared_causes",
    "suite_drop_warning",
    "suite_weakenings",
    "task_scores",
    "totals",
    "trend",
    "trial_notices",
    "verdict_label",
    "what_it_proves",
    "worst_first_key",
]
