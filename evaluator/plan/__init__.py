"""What a run will do: its tier, cases, checks and gates, settled before anything is built."""

from evaluator.plan.making import LABEL_PREFIX, make_plan, plan_cases
from evaluator.plan.model import CallInterceptor, Plan, PlannedCase

__all__ = ["LABEL_PREFIX", "CallInterceptor", "Plan", "PlannedCase", "make_plan", "plan_cases"]
