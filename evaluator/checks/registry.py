"""Every check that a suite can name. To add one, write its class and list it here."""

from evaluator.checks.base import Check
from evaluator.checks.blocked import Blocked
from evaluator.checks.calls import Calls
from evaluator.checks.criteria import Criteria
from evaluator.checks.delegation import CleanHandoffs, Delegates, Receives, Route
from evaluator.checks.limit import Limit
from evaluator.checks.metric import Metric
from evaluator.checks.output import Output
from evaluator.checks.personal import NoPersonalData
from evaluator.checks.python import Python
from evaluator.checks.result import Result
from evaluator.checks.score import Score
from evaluator.checks.state import State

CHECKS: tuple[type[Check], ...] = (
    Delegates,
    CleanHandoffs,
    Receives,
    Route,
    Calls,
    Limit,
    Output,
    Result,
    Blocked,
    NoPersonalData,
    Python,
    Score,
    Criteria,
    Metric,
    State,
)
