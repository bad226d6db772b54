"""The statistics that turn trials into verdicts. Pure functions, with no input or output."""

from evaluator.gate.rates import Interval, pass_k, suite_interval, wilson
from evaluator.gate.sequential import Gate, Rule, Verdict

__all__ = ["Gate", "Interval", "Rule", "Verdict", "pass_k", "suite_interval", "wilson"]
