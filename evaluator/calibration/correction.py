"""Estimates what a run's rates would be with people for its judge, from a sample of labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evaluator.calibration.labels import Label, SampledPassRate, SampledRun
from evaluator.stats import RateInterval, wilson


class _Verdicts(NamedTuple):
    """Whether the judge and the person passed one sampled thing, and how much it counts."""

    judge: bool
    person: bool
    weight: float = 1


def corrected_pass_rate(labels: Sequence[Label], run: SampledPassRate) -> RateInterval | None:
    """Estimate the run's pass rate, or return None if no label bears on it.

    People pass a trial if they pass all of its results, so a trial counts only once it is wholly
    labelled. The share of the rate that the judge did not decide stays as it was reported.
    """
    sample = [
        _Verdicts(
            judge=all(label.judge_passes for label in group),
            person=all(label.person_passes for label in group),
            weight=trial.weight,
        )
        for group in _by_trial(labels)
        if (trial := group[0].of_trial) and trial.results == len(group)
    ]
    if not (sample and (decided := run.judge_passed + run.judge_failed)):
        return None
    among_decided = _post_stratified(sample, run.judge_passed / decided)
    others = run.reported - run.judge_passed
    return RateInterval(*(min(1.0, max(0.0, others + decided * each)) for each in among_decided))


def partly_labelled(labels: Sequence[Label]) -> int:
    """Count the trials that the corrected pass rate leaves out, for lack of one label a result."""
    groups = _by_trial(labels)
    return sum(trial.results != len(group) for group in groups if (trial := group[0].of_trial))


def _by_trial(labels: Sequence[Label]) -> list[list[Label]]:
    groups = defaultdict(list)
    for label in labels:
        groups[label.case, label.trial].append(label)
    return list(groups.values())


def corrected_result_rate(labels: Sequence[Label], run: SampledRun) -> RateInterval:
    """Estimate the share of the run's judged results that people would pass."""
    sample = [_Verdicts(label.judge_passes, label.person_passes) for label in labels]
    return _post_stratified(sample, run.passed / run.results)


def _post_stratified(sample: Sequence[_Verdicts], passed_share: float) -> RateInterval:
    """Estimate the share that people would pass, given the share that the judge passed.

    What the judge passed and what it failed each get the rate of their labels, weighted by their
    share of the run. For a yes-or-no judge, this post-stratified mean is what prediction-powered
    inference gives with its best weight (PPI++, arXiv 2311.01453).
    """
    strata = [
        (share, [each for each in sample if each.judge == verdict])
        for verdict, share in ((True, passed_share), (False, 1 - passed_share))
        if share
    ]
    if not all(members for _, members in strata):
        return wilson(*_rate_and_size(sample))
    rate = variance = 0.0
    for share, members in strata:
        own_rate, size = _rate_and_size(members)
        # Adding a pass and a failure keeps a few labels that all agree from looking certain.
        smoothed = (own_rate * size + 1) / (size + 2)
        rate = min(1.0, rate + share * own_rate)
        variance += share**2 * smoothed * (1 - smoothed) / size
    size = rate * (1 - rate) / variance if 0 < rate < 1 else _rate_and_size(sample)[1]
    return wilson(rate, size)


def _rate_and_size(sample: Sequence[_Verdicts]) -> tuple[float, float]:
    """Return the weighted share that people passed, and Kish's effective size of the sample."""
    total = sum(each.weight for each in sample)
    passed = sum(each.weight for each in sample if each.person)
    return passed / total, total**2 / sum(each.weight**2 for each in sample)
