"""The `python` check, which the user writes as a function."""

import dataclasses
from pathlib import Path

from pydantic import ValidationInfo, field_validator

from evaluator.checks import python_source
from evaluator.checks.base import Check, Evidence, Grade
from evaluator.schema import FunctionReference

_SLIPS = (
    (
        python_source.line_of_unused_condition,
        "nothing uses the condition on {}, so it could never fail: put `assert` before it",
    ),
    (
        python_source.line_of_loop_that_runs_once,
        "the loop on {} returns at its first item, and never tests the rest: use `all(...)`, or "
        "`[0]` if you mean only that one",
    ),
    (
        python_source.line_of_list_compared_with_none,
        "`find` returns a list and never None: on {}, test whether that list is empty",
    ),
)


class PythonCheck(Check):
    """Checks that your `function(trace)` returns True or None. It runs in the trial's folder.

    Returning False or raising AssertionError fails the check. So does a last line such as
    `return re.search(...)` whose value is None, or going past a final `if` that returns True.
    After any other exception or value, it cannot be graded.
    """

    key = "python"
    default_layer = "output"
    shorthand = "function"
    shorthand_is_a_key = False

    function: FunctionReference

    @field_validator("function")
    @classmethod
    def _can_fail(cls, reference: str, info: ValidationInfo) -> str:
        file, _, name = reference.rpartition(":")
        source = (info.context["folder"] / file).read_bytes() if info.context else b""
        if python_source.always_passes(source, name):
            raise ValueError(
                f"`{name}` could never fail: make it return False when something is wrong, or "
                'write `assert condition, "why"` with no brackets round the two'
            )
        for find_line, advice in _SLIPS:
            if line := find_line(source, name):
                raise ValueError(advice.format(f"line {line} of {file}"))
        return reference

    def expectation(self, to: str) -> str:
        return f"{self.function} {to} hold"

    def is_self_contained(self, folder: Path) -> bool:
        """Return whether the function uses no helper, constant or module of the project's."""
        file, _, name = self.function.rpartition(":")
        return python_source.is_self_contained((folder / file).read_bytes(), name)

    async def grade(self, evidence: Evidence) -> Grade:
        trace = dataclasses.asdict(evidence.trace)
        return await evidence.inspect("python", function=self.function, trace=trace)
