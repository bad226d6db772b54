"""Checks on who did the work, and on what they were told."""

from evaluator.checks.delegation.clean_handoffs import CleanHandoffs
from evaluator.checks.delegation.delegates import Delegates
from evaluator.checks.delegation.receives import Receives
from evaluator.checks.delegation.route import Route

__all__ = ["CleanHandoffs", "Delegates", "Receives", "Route"]
