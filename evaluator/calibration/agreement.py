"""Statistics on how far a judge agrees with people, as pure functions."""

from collections.abc import Sequence

from evaluator.calibration.labels import Label
from evaluator.report.model import JudgeAgreement

FEWEST_FOR_ADVICE = 5
"""A `min` is suggested only with this many real failures, and this many good trials."""


def agreement_of(labels: Sequence[Label], minimum: float | None = None) -> JudgeAgreement:
    """Count the labels, with each one's own `min` unless another is given."""
    failed = [label for label in labels if not label.passes_at(minimum or label.minimum)]
    good = sum(label.person_passes for label in labels)
    wrongly_failed = sum(label.person_passes for label in failed)
    return JudgeAgreement(
        failures=len(labels) - good,
        caught=len(failed) - wrongly_failed,
        good=good,
        wrongly_failed=wrongly_failed,
    )


def better_minimum(labels: Sequence[Label]) -> float | None:
    """Return the `min` that best separates good trials from failures, if it beats the present one.

    Of several that are equally good, this takes the nearest to the present one.
    """
    present = agreement_of(labels)
    if min(present.failures, present.good) < FEWEST_FOR_ADVICE:
        return None
    candidates = sorted(
        (step / 20 for step in range(1, 21)), key=lambda each: abs(each - labels[0].minimum)
    )
    best = max(candidates, key=lambda each: _informedness(agreement_of(labels, each)))
    return best if _informedness(agreement_of(labels, best)) > _informedness(present) else None


def _informedness(agreement: JudgeAgreement) -> float:
    """Return Youden's J: the share of failures caught, less the share of good trials failed."""
    return agreement.caught / agreement.failures - agreement.wrongly_failed / agreement.good
