"""A check that the user writes as a function."""

import dataclasses

from evaluator.checks.base import Check, Evidence, Grade
from evaluator.schema import FunctionReference


class PythonCheck(Check):
    """Checks that your `function(trace)` returns True or None. It runs in the trial's folder.

    Returning False or raising AssertionError fails the check. After any other exception or value,
    it cannot be graded.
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
