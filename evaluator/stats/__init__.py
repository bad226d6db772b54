"""Statistics on pass counts, as pure functions."""

from evaluator.stats.paired import BeforeAndAfter, chance_of_decline, since_last_shift
from evaluator.stats.rates import (
    PassCount,
    RateInterval,
    mean_rate,
    pass_k,
    pooled,
    suite_interval,
    wilson,
)

__all__ = [
    "BeforeAndAfter",
    "PassCount",
    "RateInterval",
    "chance_of_decline",
    "mean_rate",
    "pass_k",
    "pooled",
    "since_last_shift",
    "suite_interval",
    "wilson",
]
