"""The shape of `report.json`, whose fields `docs/results.md` describes.

All text here is plain text, and any of it may have come from a model or a fork.
"""

from evaluator.report.model.base import Record, digest
from evaluator.report.model.case import (
    CaseReport,
    CheckRecord,
    Divergence,
    Example,
    Failure,
    Step,
    TrialRecord,
)
from evaluator.report.model.coverage import Coverage, Part, PartKind
from evaluator.report.model.figures import Rate, Spend, UsageTotals
from evaluator.report.model.history import (
    CaseBaseline,
    Cause,
    Day,
    Decline,
    Drift,
    Label,
    RunBaseline,
    Shift,
    Standing,
)
from evaluator.report.model.plan import CaseOutline, CheckOutline, Policy, ShardRecord
from evaluator.report.model.run import REPORT_FORMAT, DatasetReport, Report, RunVerdict

__all__ = [
    "REPORT_FORMAT",
    "CaseBaseline",
    "CaseOutline",
    "CaseReport",
    "Cause",
    "CheckOutline",
    "CheckRecord",
    "Coverage",
    "DatasetReport",
    "Day",
    "Decline",
    "Divergence",
    "Drift",
    "Example",
    "Failure",
    "Label",
    "Part",
    "PartKind",
    "Policy",
    "Rate",
    "Record",
    "Report",
    "RunBaseline",
    "RunVerdict",
    "ShardRecord",
    "Shift",
    "Spend",
    "Standing",
    "Step",
    "TrialRecord",
    "UsageTotals",
    "digest",
]
