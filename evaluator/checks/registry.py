"""Every check that a suite can name. To add one, write its class and list it here."""

from evaluator.checks.base import Check
from evaluator.checks.blocked import BlockedCheck
from evaluator.checks.calls import CallsCheck
from evaluator.checks.clean_tools import CleanToolsCheck
from evaluator.checks.criteria import CriteriaCheck
from evaluator.checks.delegation import (
    CleanHandoffsCheck,
    DelegatesCheck,
    ReceivesCheck,
    RouteCheck,
)
from evaluator.checks.limit import LimitCheck
from evaluator.checks.metric import MetricCheck
from evaluator.checks.output import OutputCheck
from evaluator.checks.patronus import PatronusCheck
from evaluator.checks.personal import NoPersonalDataCheck
from evaluator.checks.python import PythonCheck
from evaluator.checks.requests import RequestsCheck
from evaluator.checks.result import ResultCheck
from evaluator.checks.score import ScoreCheck
from evaluator.checks.state import StateCheck

CHECKS: tuple[type[Check], ...] = (
    DelegatesCheck,
    CleanHandoffsCheck,
    ReceivesCheck,
    RouteCheck,
    CallsCheck,
    CleanToolsCheck,
    RequestsCheck,
    LimitCheck,
    OutputCheck,
    ResultCheck,
    BlockedCheck,
    NoPersonalDataCheck,
    PythonCheck,
    ScoreCheck,
    CriteriaCheck,
    MetricCheck,
    PatronusCheck,
    StateCheck,
)
