"""Declares the fields of `report.json`, which `docs/results.md` describes.

All text here is plain text, and any of it may have come from a model or a fork.
"""

from evaluator.report.model.base import FrozenModel, digest
from evaluator.report.model.case import (
    CaseReport,
    CheckRecord,
    DiagramStep,
    ExampleTrial,
    FailureSummary,
    ReplayDivergence,
    TrialNotice,
    TrialRecord,
    Verdict,
)
from evaluator.report.model.coverage import Coverage, CoverageItem, CoverageKind
from evaluator.report.model.figures import ModelSpending, PassRate, UsageTotals
from evaluator.report.model.gate import ControlOutcome, ControlRecord, GateRecord, StoppingRule
from evaluator.report.model.history import (
    BaselineStatus,
    CaseBaseline,
    DailyTotals,
    Drift,
    PassRateDrop,
    RunBaseline,
    SharedCause,
    TriageLabel,
    ValueChange,
)
from evaluator.report.model.judge import JudgeAgreement, JudgeMeasurement, JudgeSetup
from evaluator.report.model.plan import (
    CaseOutline,
    CheckOutline,
    QuarantineOutline,
    RunPolicy,
    ShardRecord,
)
from evaluator.report.model.probes import ProbeOutcome, ProbeRecord, ProbeSummary, TrialShare
from evaluator.report.model.run import (
    REGRADED_NOTE,
    REPORT_FORMAT,
    DatasetReport,
    Report,
    RunVerdict,
)

__all__ = [
    "REGRADED_NOTE",
    "REPORT_FORMAT",
    "BaselineStatus",
    "CaseBaseline",
    "CaseOutline",
    "CaseReport",
    "CheckOutline",
    "CheckRecord",
    "ControlOutcome",
    "ControlRecord",
    "Coverage",
    "CoverageItem",
    "CoverageKind",
    "DailyTotals",
    "DatasetReport",
    "DiagramStep",
    "Drift",
    "ExampleTrial",
    "FailureSummary",
    "FrozenModel",
    "GateRecord",
    "JudgeAgreement",
    "JudgeMeasurement",
    "JudgeSetup",
    "ModelSpending",
    "PassRate",
    "PassRateDrop",
    "ProbeOutcome",
    "ProbeRecord",
    "ProbeSummary",
    "QuarantineOutline",
    "ReplayDivergence",
    "Report",
    "RunBaseline",
    "RunPolicy",
    "RunVerdict",
    "ShardRecord",
    "SharedCause",
    "StoppingRule",
    "TriageLabel",
    "TrialNotice",
    "TrialRecord",
    "TrialShare",
    "UsageTotals",
    "ValueChange",
    "Verdict",
    "digest",
]
