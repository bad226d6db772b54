"""Statistics on how far a judge agrees with people, as pure functions."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluator.calibration.labels import Label, SampledRun
from evaluator.stats import RateInterval, wilson

FEWEST_FOR_ADVICE = 5
"""A `min` is suggested only with this many real failures, and this many good trials."""


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """The judge's record on some labels, taking the person to be right."""

    failures: int
    caught: int
    """The failures that the judge failed too."""
    good: int
    wrongly_failed: int

    @classmethod
    def of(cls, labels: Sequence[Label], minimum: float | None = None) -> "Agreement":
        """Count the labels, with each one's own `min` unless another is given."""
        failed = [label for label in labels if not label.passes_at(minimum or label.minimum)]
        good = sum(label.person_passes for label in labels)
        wrongly_failed = sum(label.person_passes for label in failed)
        return cls(
            failures=len(labels) - good,
            caught=len(failed) - wrongly_failed,
            good=good,
            wrongly_failed=wrongly_failed,
        )

    @property
    def informedness(self) -> float:
        """Youden's J: the share of failures caught, less the share of good trials failed."""
        return self.caught / self.failures - self.wrongly_failed / self.good


def better_minimum(labels: Sequence[Label]) -> float | None:
    """Return the `min` that best separates good trials from failures, if it beats the present one.

    Of several that are equally good, this takes the nearest to the present one.
    """
    present = Agreement.of(labels)
    if min(present.failures, present.good) < FEWEST_FOR_ADVICE:
        return None
    candidates = sorted(
        (step / 20 for step in range(1, 21)), key=lambda each: abs(each - labels[0].minimum)
    )
    best = max(candidates, key=lambda each: Agreement.of(labels, each).informedness)
    return best if Agreement.of(labels, best).informedness > present.informedness else None


def corrected_rate(labels: Sequence[Label], run: SampledRun) -> RateInterval:
    """Estimate the share of a run's judged results that people would pass, from a random sample.

    The results that the judge passed and those that it failed each get the rate of their labels,
    weighted by their share of the run. For a yes-or-no judge, this post-stratified mean is what
    prediction-powered inference gives with its best weight (PPI++, arXiv 2311.01453).
    """
    passed_share = run.passed / run.results
    strata = [
        (share, [label.person_passes for label in labels if label.judge_passes == verdict])
        for verdict, share in ((True, passed_share), (False, 1 - passed_share))
        if share
    ]
    if not all(answers for _, answers in strata):
        return wilson(sum(label.person_passes for label in labels) / len(labels), len(labels))
    rate = min(1.0, sum(share * sum(answers) / len(answers) for share, answers in strata))
    variance = 0.0
    for share, answers in strata:
        # Adding a pass and a failure keeps a few labels that all agree from looking certain.
        smoothed = (sum(answers) + 1) / (len(answers) + 2)
        variance += share**2 * smoothed * (1 - smoothed) / len(answers)
    return wilson(rate, rate * (1 - rate) / variance if 0 < rate < 1 else len(labels))
