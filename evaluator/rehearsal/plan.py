"""Turns the plan of a run into that of a rehearsal."""

from dataclasses import replace

from evaluator.plan import Plan
from evaluator.rehearsal.model import REHEARSAL_FOLDER
from evaluator.rehearsal.variables import stand_ins
from evaluator.worker.adapters.crewai.providers import IGNORE_MAX_RPM

MOST_CASES = 3
"""Cases differ in their inputs, which stock answers ignore, so more would show nothing new."""


def rehearsal_plan(plan: Plan) -> Plan:
    """Block every host, and leave out the checks, the run's budget and everything that is kept."""
    settings = plan.suite.settings
    env = {name: value for name, value in settings.env.items() if name not in unset_variables(plan)}
    changes = {
        "env": env
        | stand_ins(unset_variables(plan))
        | {"HF_HUB_OFFLINE": "1", IGNORE_MAX_RPM: "1"},
        "hosts": {"*": "block"},
        "budget": settings.budget.model_copy(update={"usd": None, "model_calls": None}),
    }
    chosen = {planned.index for planned in plan.selected[:MOST_CASES]}
    return replace(
        plan,
        is_rehearsal=True,
        options=replace(plan.options, out=plan.options.out / REHEARSAL_FOLDER, recordings=None),
        suite=replace(plan.suite, settings=settings.model_copy(update=changes)),
        cases=tuple(replace(each, expect=()) for each in plan.cases if each.index in chosen),
    )


def unset_variables(plan: Plan) -> list[str]:
    """Return the variables that the suite passes to the crew, and that have no value here."""
    return [name for name in plan.suite.settings.passed_through if not plan.environ.get(name)]
