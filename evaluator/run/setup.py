"""Derives a run's sandbox, redactor and environment variables from its plan."""

import contextlib
from collections.abc import Iterator

from evaluator.plan import Plan
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.choose import choose_sandbox
from evaluator.secrets import Redactor
from evaluator.text import listing


def sandbox_for(plan: Plan) -> Sandbox:
    """Choose between Docker and the local sandbox, by the plan's options and what is installed."""
    settings = plan.suite.settings
    return choose_sandbox(
        plan.project,
        settings.sandbox,
        plan.options,
        suite_dir=plan.suite.folder,
        network=settings.network,
        blocks_hosts="block" in settings.hosts.values(),
        environ=plan.environ,
        package_cache=plan.package_cache,
    )


def redactor_for(plan: Plan) -> Redactor:
    """Make the redactor for the secrets in the plan's environment."""
    return Redactor.for_environment(plan.environ, plan.suite.settings.passed_through)


@contextlib.contextmanager
def scripted_model(plan: Plan) -> Iterator[str | None]:
    """Serve the plan's script and yield its URL, or yield None if the plan uses real models."""
    if not plan.is_scripted:
        yield None
        return
    from evaluator.scripted import RehearsalScript, ScriptedModel, read_script

    file = plan.options.model_script
    with ScriptedModel(read_script(file) if file else RehearsalScript()).serve() as model:
        yield model.url


def missing_variables_message(plan: Plan) -> str | None:
    """Name the variables that the suite passes to the crew and that are unset or empty."""
    unset = [name for name in plan.suite.settings.passed_through if not plan.environ.get(name)]
    if not unset:
        return None
    return (
        f"The suite's `env` passes {listing(unset)} to the crew, but crewgate was given no "
        "value. Set it in the workflow's `env`, or in a .env file beside the suite."
    )


def crew_variables(plan: Plan) -> dict[str, str]:
    """Return the suite's `env`. An unset variable gets a placeholder, so that tools still load."""
    # With no network, a library would wait most of a minute for a tokenizer.
    offline = {} if plan.suite.settings.network else {"HF_HUB_OFFLINE": "1"}
    return offline | {
        name: (plan.environ.get(name) or "not-set") if value is None else value
        for name, value in plan.suite.settings.env.items()
    }
