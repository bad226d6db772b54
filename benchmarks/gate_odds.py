"""The gate's odds for 20 cases at the default minimum, computed exactly from its own code."""

import math
import sys
from collections import defaultdict
from typing import NamedTuple

from benchmarks.targets import Figure, show
from evaluator.suite.settings import SuiteSettings
from evaluator.verdicts.gate import MinimumGate

CASES = 20


class Odds(NamedTuple):
    fails: float
    trials: float

    @property
    def red(self) -> float:
        """The chance that any case fails, when all are alike."""
        return 1 - (1 - self.fails) ** CASES


def default_gate(tier_name: str) -> MinimumGate:
    settings = SuiteSettings()
    tier = settings.tiers[tier_name]
    return MinimumGate(
        minimum=settings.min_pass_rate,
        min_trials=tier.trials.min,
        max_trials=tier.trials.max,
        rule=tier.rule,
        cases=CASES,
    )


def odds(gate: MinimumGate, rate: float) -> Odds:
    """Follow every batch that the run would launch, weighted by its chance."""
    fails = trials = 0.0
    open_states = {(0, 0): 1.0}
    while open_states:
        later: dict[tuple[int, int], float] = defaultdict(float)
        for (passed, failed), chance in open_states.items():
            if verdict := gate.decide(passed, failed):
                fails += chance * (verdict == "fail")
                trials += chance * (passed + failed)
                continue
            batch = gate.needed(passed, failed)
            for good in range(batch + 1):
                weight = math.comb(batch, good) * rate**good * (1 - rate) ** (batch - good)
                later[passed + good, failed + batch - good] += chance * weight
        open_states = later
    return Odds(fails, trials)


def figures() -> list[Figure]:
    night, smoke = default_gate("nightly"), default_gate("smoke")
    healthy, marginal, halved = odds(night, 0.95), odds(night, night.minimum), odds(night, 0.5)
    quick, broken = odds(smoke, 0.95), odds(smoke, 0.3)
    dead = odds(night, 0), odds(smoke, 0)
    return [
        Figure(
            "Red nights when every case passes 95% of the time",
            "at most 1%, at 6.5 trials a case or fewer",
            f"{healthy.red:.6%}, at {healthy.trials:.2f} trials",
            healthy.red <= 0.01 and healthy.trials <= 6.5,
        ),
        Figure(
            "Red nights when every case is exactly at the minimum",
            "at most 5%",
            f"{marginal.red:.1%}, at {marginal.trials:.1f} trials",
            marginal.red <= 0.05,
        ),
        Figure(
            "One case falls to 50%",
            "caught in one night at least 80% of the time",
            f"{halved.fails:.1%}, at {halved.trials:.1f} trials",
            halved.fails >= 0.8,
        ),
        Figure(
            "Red pull requests at 95%",
            "at most 1%, at 1.3 trials a case or fewer",
            f"{quick.red:.6%}, at {quick.trials:.2f} trials",
            quick.red <= 0.01 and quick.trials <= 1.3,
        ),
        Figure(
            "One case falls to 30%",
            "caught on the pull request at least half the time",
            f"{broken.fails:.1%}",
            broken.fails >= 0.5,
        ),
        Figure(
            "One case falls to 0%",
            "always caught, in both tiers",
            " and ".join(f"{each.fails:.0%} in {each.trials:.0f} trials" for each in dead),
            all(each.fails == 1 for each in dead),
        ),
    ]


if __name__ == "__main__":
    sys.exit(show(figures()))
