"""Checks on who did the work, and on what they were told."""

from evaluator.checks.delegation.clean_handoffs import CleanHandoffsCheck
from evaluator.checks.delegation.delegates import DelegatesCheck
from evaluator.checks.delegation.receives import ReceivesCheck
from evaluator.checks.delegation.route import RouteCheck

__all__ = ["CleanHandoffsCheck", "DelegatesCheck", "ReceivesCheck", "RouteCheck"]
