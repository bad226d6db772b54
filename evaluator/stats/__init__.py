"""The statistics that turn trials into verdicts. Pure functions, with no input or output."""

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
from evaluator.verdicts.gate import MinimumGate, StoppingRule, Verdict

__all__ = [
    "BeforeAndAfter",
    "MinimumGate",
    "PassCount",
    "RateInterval",
    "StoppingRule",
    "Verdict",
    "chance_of_decline",
    "mean_rate",
    "pass_k",
    "pooled",
    "since_last_shift",
    "suite_interval",
    "wilson",
]
