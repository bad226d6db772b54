"""Computes exactly how a gate treats a case that passes at a given rate."""

import functools
import math
from collections import defaultdict
from typing import NamedTuple

from evaluator.verdicts.baseline_gate import BaselineGate
from evaluator.verdicts.gate import MinimumGate

_NEGLIGIBLE = 1e-12


class GateOdds(NamedTuple):
    """The chance that a gate fails a case, and the mean number of trials that it runs."""

    fails: float
    trials: float


def gate_odds(gate: MinimumGate, rate: float) -> GateOdds:
    """Follow every batch of trials that a run could launch, weighted by its chance."""
    fails = trials = 0.0
    undecided = {(0, 0): 1.0}
    while undecided:
        later: dict[tuple[int, int], float] = defaultdict(float)
        for (passed, failed), chance in undecided.items():
            if verdict := gate.decide(passed, failed):
                fails += chance * (verdict == "fail")
                trials += chance * (passed + failed)
                continue
            batch = gate.needed(passed, failed)
            for good in range(batch + 1):
                later[passed + good, failed + batch - good] += chance * _binomial(batch, good, rate)
        undecided = {counts: chance for counts, chance in later.items() if chance > _NEGLIGIBLE}
    return GateOdds(fails, trials)


@functools.lru_cache(maxsize=1024)
def chance_to_catch_halving(gate: MinimumGate) -> float:
    """Return the chance that the gate fails a case which has fallen to half its usual rate.

    A case with no baseline is taken to have always passed.
    """
    passed, trials = gate.baseline if isinstance(gate, BaselineGate) else (1, 1)
    return gate_odds(gate, passed / trials / 2).fails


def _binomial(trials: int, passed: int, rate: float) -> float:
    if rate in (0, 1):
        return float(passed == trials * rate)
    ways = math.lgamma(trials + 1) - math.lgamma(passed + 1) - math.lgamma(trials - passed + 1)
    return math.exp(ways + passed * math.log(rate) + (trials - passed) * math.log1p(-rate))
