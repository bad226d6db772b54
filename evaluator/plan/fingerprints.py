"""Fingerprints of a case, by which results from before it changed are told apart."""

import ast
import functools
from pathlib import Path

from evaluator.checks.expectation import Expectation
from evaluator.checks.python import PythonCheck
from evaluator.report.model import digest
from evaluator.suite import Case, Suite

_POLICY = {"name", "expect", "min_pass_rate", "tiers", "dataset", "min_rows_passing"}


def inputs_fingerprint(suite: Suite, case: Case) -> str:
    """Defaults are left out, so that a key added by a later release changes no fingerprint."""
    given = case.settings.model_dump(exclude=_POLICY, exclude_defaults=True)
    return digest(given, suite.settings.model_dump(include={"tools"}, exclude_defaults=True))


def code_fingerprint(suite: Suite, expectation: Expectation) -> str:
    """A Python check can be gutted without a change to the suite's file."""
    if not isinstance(expectation.check, PythonCheck):
        return ""
    file, _, name = expectation.check.function.rpartition(":")
    try:
        return _function_fingerprint(Path(suite.folder, file).read_bytes(), name)
    except (OSError, SyntaxError, ValueError):
        return ""  # Grading the check will say what is wrong.


@functools.lru_cache(maxsize=64)
def _function_fingerprint(source: bytes, name: str) -> str:
    definitions = (node for node in ast.parse(source).body if getattr(node, "name", "") == name)
    return digest([ast.unparse(node) for node in definitions])
