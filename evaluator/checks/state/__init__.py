"""The check on the application's state."""

from evaluator.checks.state.check import StateCheck

__all__ = ["StateCheck"]
