"""Fingerprints of a case, which show whether earlier results are results of the same case."""

import ast
import functools
from collections.abc import Sequence
from pathlib import Path

from evaluator.checks.expectation import Expectation
from evaluator.checks.python import PythonCheck
from evaluator.report.model import digest
from evaluator.suite import Case, Suite

_POLICY = {
    "name",
    "tags",
    "trials",
    "expect",
    "min_pass_rate",
    "allow_crashes",
    "tiers",
    "quarantine",
    "dataset",
    "replaces",
    "min_rows_passing",
}
"""The keys of a case that do not change what its trials do."""


def inputs_fingerprint(suite: Suite, case: Case, tags: Sequence[str] = ()) -> str:
    """Return a fingerprint of all that the case's trials are given: inputs, files, setup and stubs.

    Defaults are left out, so that a key added by a later release changes no fingerprint. With
    `tags`, it is the fingerprint that format 1 could store for the case when it had those tags.
    """
    given = case.settings.model_dump(exclude=_POLICY, exclude_defaults=True)
    stubs = suite.settings.model_dump(include={"tools"}, exclude_defaults=True)
    return digest(given | {"tags": tags} if tags else given, stubs)


def earlier_fingerprints(suite: Suite, case: Case) -> list[str]:
    """Return the fingerprints under which results of this very case may have been stored.

    They cover its tags as they are, and as they were before any one or the last few were added.
    """
    tags = case.settings.tags
    versions = {tags[: end + 1] for end in range(len(tags))}
    versions |= {tags[:index] + tags[index + 1 :] for index in range(len(tags))}
    return sorted(inputs_fingerprint(suite, case, each) for each in versions if each)


def code_fingerprint(suite: Suite, expectation: Expectation) -> str:
    """Return a fingerprint of a Python check's function, which can change outside the suite."""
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
