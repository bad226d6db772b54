"""The check on the application's state."""

from evaluator.checks.base import Check


class State(Check):
    key = "state"
    family = "state"
