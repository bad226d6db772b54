"""Statistics on pass counts, as pure functions."""

from evaluator.stats.evidence import evidence_of_fall, evidence_of_gap
from evaluator.stats.paired import BeforeAndAfter, chance_of_decline
from evaluator.stats.rates import (
    PassCount,
    RateInterval,
    mean_rate,
    pass_k,
    pooled,
    suite_interval,
    wilson,
)
from evaluator.stats.segments import recovered_dips, since_last_shift

__all__ = [
    "BeforeAndAfter",
    "PassCount",
    "RateInterval",
    "chance_of_decline",
    "evidence_of_fall",
    "evidence_of_gap",
    "mean_rate",
    "pass_k",
    "pooled",
    "recovered_dips",
    "since_last_shift",
    "suite_interval",
    "wilson",
]
