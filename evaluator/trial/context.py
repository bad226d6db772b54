"""What all the trials of a run share."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evaluator.gateway import Gateway
from evaluator.plan import Plan
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.state.services import ServicePool
from evaluator.trial.judging import JudgeService
from evaluator.trial.startup_advice import StartupAdvisor

if TYPE_CHECKING:
    from evaluator.gateway.proxy.server import ServiceProxy


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """The plan, worker, gateway and services that all the trials of a run share."""

    plan: Plan
    worker: WorkerClient
    gateway: Gateway
    proxy: "ServiceProxy"
    port: int
    """The port at which the gateway can be reached from inside the sandbox."""
    env: dict[str, str]
    """The suite's variables, with their values."""
    service_pool: ServicePool
    judge_service: JudgeService

    @functools.cached_property
    def advisor(self) -> StartupAdvisor:
        return StartupAdvisor(self.plan)
