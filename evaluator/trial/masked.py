"""Withdraws grades of a saved trace that may depend on text which was masked as a secret."""

import dataclasses
import json
from collections.abc import Container, Sequence

from evaluator.checks.expectation import Expectation
from evaluator.checks.python import PythonCheck
from evaluator.report.model import CheckRecord, TrialRecord
from evaluator.secrets import MASK, Redactor
from evaluator.trace import Trace
from evaluator.trial.grading import TrialGrade

_BANS = ("no_personal_data", "python")
"""The checks that forbid some text, whatever their parameters are."""
_BANNING_KEYS = {"excludes", "matches", "json_schema", "times", "unchanged"}
"""The parameters with which any other check can forbid some text, or a change to it."""
WHY_UNGRADED = (
    "A secret is masked in the saved trace, and this check may depend on it. "
    "Use `crewgate run`, which grades a trial before masking it."
)


def without_masked_results(
    grade: TrialGrade,
    trace: Trace,
    expect: Sequence[Expectation],
    before: TrialRecord,
    redactor: Redactor,
    same_code: Container[str],
) -> TrialGrade:
    """Return the grade, with each result that the masking may have changed made an error.

    A check that also ran on the whole trace keeps its result if the two results agree. A new check
    keeps a pass only if it is a claim, since a ban could be passing because its text is masked. It
    keeps a failure unless it is about a secret or quotes the mask.

    A Python check keeps a pass only if its fingerprint is in `same_code`, which holds those of the
    checks whose code has not been edited since.
    """
    evidence = dataclasses.asdict(dataclasses.replace(trace, log=""))
    if MASK not in json.dumps(evidence, default=str):
        return grade
    expectations = {each.fingerprint: each for each in expect}
    earlier = {check.fingerprint: check.outcome for check in before.checks}

    def is_doubtful(check: CheckRecord) -> bool:
        expectation = expectations.get(check.fingerprint)
        if not expectation or check.outcome == "error" or check.judged:
            return False
        is_python = isinstance(expectation.check, PythonCheck)
        if is_python and check.outcome == "pass" and check.fingerprint not in same_code:
            return True
        if earlier.get(check.fingerprint, "error") != "error":
            return check.outcome != earlier[check.fingerprint]
        parameters = expectation.check.model_dump(mode="json", exclude_unset=True)
        if check.outcome == "pass":
            is_a_ban = expectation.never or expectation.key in _BANS
            return is_a_ban or not _BANNING_KEYS.isdisjoint(parameters)
        return MASK in check.message or redactor.data(parameters) != parameters

    ungraded = {"outcome": "error", "message": WHY_UNGRADED}
    return TrialGrade.of(
        [
            check.model_copy(update=ungraded) if is_doubtful(check) else check
            for check in grade.checks
        ]
    )
