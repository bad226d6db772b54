"""What a plan's run is carried out with: its sandbox, its gateway and the crew's variables."""

import contextlib
import dataclasses
from collections.abc import Iterator

from evaluator.gateway import Gateway
from evaluator.gateway.providers import PROVIDERS
from evaluator.plan.model import CallInterceptor, Plan
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.choose import choose_sandbox
from evaluator.secrets import Redactor


def with_interceptor(plan: Plan, divert: CallInterceptor) -> Plan:
    return dataclasses.replace(plan, divert=divert)


def sandbox_for(plan: Plan) -> Sandbox:
    settings = plan.suite.settings
    return choose_sandbox(
        plan.project,
        settings.sandbox,
        plan.options,
        suite_dir=plan.suite.folder,
        network=settings.network,
        environ=plan.environ,
    )


def redactor_for(plan: Plan) -> Redactor:
    return Redactor.for_environment(plan.environ, plan.suite.settings.passed_through)


@contextlib.contextmanager
def gateway_for(plan: Plan) -> Iterator[Gateway]:
    """With a script, the gateway knows of no real provider."""
    with contextlib.ExitStack() as stack:
        environ = plan.environ
        if script := plan.options.model_script:
            from evaluator.scripted import ScriptedModel, read_script

            model = stack.enter_context(ScriptedModel(read_script(script)).serve())
            ours = {name: value for name, value in environ.items() if name.startswith("CREWGATE_")}
            environ = ours | {provider.url_variables[0]: model.url for provider in PROVIDERS}
        gateway = Gateway.for_environment(environ, plan.suite.settings.prices)
        gateway.redactor = redactor_for(plan)
        yield gateway


def unset_variables(plan: Plan) -> list[str]:
    """Those that the suite passes through, and that have no value. GitHub leaves them empty."""
    return [name for name in plan.suite.settings.passed_through if not plan.environ.get(name)]


def crew_variables(plan: Plan) -> dict[str, str]:
    """One with no value gets a stand-in, since many tools will not load without."""
    # With no network, a library would wait most of a minute for a tokenizer.
    offline = {} if plan.suite.settings.network else {"HF_HUB_OFFLINE": "1"}
    return offline | {
        name: (plan.environ.get(name) or "not-set") if value is None else value
        for name, value in plan.suite.settings.env.items()
    }
