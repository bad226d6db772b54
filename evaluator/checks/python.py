"""A check that the user writes as a function."""

import dataclasses

from evaluator.checks.base import Check, Evidence, Grade
from evaluator.schema import FunctionReference


class PythonCheck(Check):
    """`function(trace)` returns True or None. It runs in the sandbox, in the trial's folder.

    False or an AssertionError fails. Any other exception, or value, cannot be graded.
    """

    key = "python"
    default_layer = "output"
    shorthand = "function"
    shorthand_is_a_key = False

    function: FunctionReference

    def expectation(self, to: str) -> str:
        return f"{self.function} {to} hold"

    async def grade(self, evidence: Evidence) -> Grade:
        trace = dataclasses.asdict(evidence.trace)
        return await evidence.inspect("python", function=self.function, trace=trace)
