"""Tests the cases that a change touched together, to find a small fall across all of them."""

import math
from collections.abc import Iterable

from evaluator.stats import BeforeAndAfter, chance_of_decline, evidence_of_fall
from evaluator.verdicts.baseline_gate import FULL_TRIALS

FALSE_ALARMS = 0.005

_REMAINING = 0.84
"""The share of its usual rate that each case keeps in the fall looked for: 95% becomes 80%."""
_CONTROL_TRIALS = 200
"""The trials on each side that tell 95% from 80% in 49 control runs of 50."""
_FEWEST_FOR_A_CASE = 10
_CONTROL_FALSE_ALARMS = 0.01


def chance_of_pooled_fall(pairs: Iterable[BeforeAndAfter]) -> float:
    """Return a p-value for a fall from each case's baseline, valid however its trials stopped."""
    evidence = sum(evidence_of_fall(baseline, now, _REMAINING) for baseline, now in pairs)
    return math.exp(-max(evidence, 0))


def is_pooled_fall(pairs: Iterable[BeforeAndAfter]) -> bool:
    """Say whether the cases together pass less often than their baselines, and not just one."""
    pairs = list(pairs)
    fell = sum(now[0] * baseline[1] < baseline[0] * now[1] for baseline, now in pairs)
    return fell > 1 and chance_of_pooled_fall(pairs) <= FALSE_ALARMS


def control_trials_for_each(cases: int) -> int:
    """Return how many trials each of so many pooled cases needs on each side of a control run."""
    return min(max(_FEWEST_FOR_A_CASE, math.ceil(_CONTROL_TRIALS / cases)), FULL_TRIALS)


def control_excuses_fall(pairs: Iterable[BeforeAndAfter]) -> bool:
    """Say whether a control run with enough trials found the base commit no better than the change.

    Each pair holds one case's counts on the base commit and on the change.
    """
    pairs = list(pairs)
    needed = control_trials_for_each(len(pairs))
    is_complete = all(base[1] >= needed and change[1] >= needed for base, change in pairs)
    return is_complete and chance_of_decline(pairs) > _CONTROL_FALSE_ALARMS
