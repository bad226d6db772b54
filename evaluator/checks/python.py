"""The `python` check, which the user writes as a function."""

import ast
import builtins
import dataclasses
import functools

from pydantic import ValidationInfo, field_validator

from evaluator.checks.base import Check, Evidence, Grade
from evaluator.schema import FunctionReference


class PythonCheck(Check):
    """Checks that your `function(trace)` returns True or None. It runs in the trial's folder.

    Returning False or raising AssertionError fails the check. So does a last line such as
    `return re.search(...)` whose value is None. After any other exception or value, it cannot be
    graded.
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
        if info.context and _always_passes((info.context["folder"] / file).read_bytes(), name):
            raise ValueError(
                f"`{name}` could never fail: make it return False when something is wrong, or "
                'write `assert condition, "why"` with no brackets round the two'
            )
        return reference

    def expectation(self, to: str) -> str:
        return f"{self.function} {to} hold"

    async def grade(self, evidence: Evidence) -> Grade:
        trace = dataclasses.asdict(evidence.trace)
        return await evidence.inspect("python", function=self.function, trace=trace)


@functools.lru_cache(maxsize=64)  # A dataset's case is validated once for each row.
def _statements(source: bytes) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError):  # It may need the crew's newer Python.
        return []


def _always_passes(source: bytes, name: str) -> bool:
    """Return True if the source alone proves that a slip left the function no way to fail."""
    for function in reversed(_statements(source)):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) and function.name == name:
            if [ast.unparse(statement) for statement in function.body] == ["return True"]:
                return False  # That is a placeholder on purpose, and not a slip.
            nodes = [node for statement in function.body for node in ast.walk(statement)]
            caught = {each for node in nodes for each in _caught_assertions(node)}
            nodes = [node for node in nodes if node not in caught]
            if any(map(_is_half_a_test, nodes)):
                # Its calls only work out the condition, unless one stands as a statement.
                alone = [node.value for node in nodes if isinstance(node, ast.Expr)]
                nodes = [node for node in nodes if node in alone or not isinstance(node, ast.Call)]
            harmless = {*vars(builtins), *(argument.arg for argument in function.args.args)}
            return not function.decorator_list and not any(_may_fail(n, harmless) for n in nodes)
    return False


def _caught_assertions(node: ast.AST) -> list[ast.Assert]:
    """Return the assertions of a `try` that catches their failure."""
    if not isinstance(node, ast.Try):
        return []
    types = {ast.unparse(each.type) if each.type else "Exception" for each in node.handlers}
    if types.isdisjoint({"Exception", "AssertionError"}):
        return []
    inside = (each for statement in node.body for each in ast.walk(statement))
    return [each for each in inside if isinstance(each, ast.Assert)]


def _is_half_a_test(node: ast.AST) -> bool:
    """Return whether it is a comparison with no `assert`, or an `if` that only returns True."""
    match node:
        case ast.Expr(ast.Compare()) | ast.If(body=[*_, ast.Return(ast.Constant(True))]):
            return True
    return False


def _may_fail(node: ast.AST, harmless: set[str]) -> bool:
    match node:
        case ast.Return(None | ast.Constant(True | None)):
            return False
        case ast.Assert(ast.Tuple([_, *_]) | ast.Constant(True)):
            return False
        case ast.Return() | ast.Assert() | ast.Raise():
            return True
        case ast.Call(called):  # The user's own helper may hold the assertion.
            while isinstance(called, ast.Attribute):
                called = called.value
            return not (isinstance(called, ast.Name) and called.id in harmless)
    return False
