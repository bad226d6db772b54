"""The check on the application's state."""

from evaluator.checks.state.check import State

__all__ = ["State"]
