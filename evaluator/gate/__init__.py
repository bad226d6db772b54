"""The statistics that turn trials into verdicts. Pure functions, with no input or output."""

from evaluator.gate.paired import Pair, chance_of_decline, since_last_shift
from evaluator.gate.rates import Interval, Tally, mean_rate, pass_k, pooled, suite_interval, wilson
from evaluator.gate.sequential import Gate, Rule, Verdict

__all__ = [
    "Gate",
    "Interval",
    "Pair",
    "Rule",
    "Tally",
    "Verdict",
    "chance_of_decline",
    "mean_rate",
    "pass_k",
    "pooled",
    "since_last_shift",
    "suite_interval",
    "wilson",
]
