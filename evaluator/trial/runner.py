"""Runs one trial in a fresh process, in its own copy of the project, and returns its trace."""

import contextlib
import dataclasses
import functools
import re
import time
from collections.abc import AsyncIterator
from typing import Any

from pydantic import ValidationError

from evaluator.gateway import GatewaySession, ModelExchange
from evaluator.gateway.messages import ProviderReply, ProviderRequest
from evaluator.plan import CallInterceptor, PlannedCase
from evaluator.sandbox.worker_client import (
    ProcessEnded,
    TrialWorkspace,
    WorkerProcess,
)
from evaluator.state.apps import AppFailed, TrialApps
from evaluator.state.inspector import TrialInspector
from evaluator.state.services import TrialServices
from evaluator.trace import Member, Span, Trace, Usage
from evaluator.trial.assembly import SpanCollector, reconcile
from evaluator.trial.blind_spots import with_blind_spots, with_pauses
from evaluator.trial.canary import with_canary
from evaluator.trial.context import RunContext
from evaluator.trial.crashes import with_crash_notices
from evaluator.trial.endings import KickoffResult, cut_short, describe_ending, never_started
from evaluator.trial.limits import LimitEnforcer
from evaluator.trial.notices import failed_call_notices
from evaluator.trial.outages import find_failed_app_request
from evaluator.trial.planting import TextPlanter
from evaluator.trial.requests import TrialTraffic
from evaluator.trial.span_agents import SpanAgents
from evaluator.trial.written_calls import with_written_calls
from evaluator.worker.adapters.crewai.legacy.old_api import WRITTEN_FOR


class Trial:
    """Drives one trial's process through its set-up and its turns, and assembles the trace."""

    def __init__(
        self,
        context: RunContext,
        planned: PlannedCase,
        workspace: TrialWorkspace,
        services: TrialServices,
        apps: TrialApps,
    ) -> None:
        self._context, self._workspace, self._services = context, workspace, services
        self._case, self._apps = planned.case.settings, apps
        self._collector = SpanCollector()
        self._limits = LimitEnforcer(context.plan, planned, self._kill)
        self._process: WorkerProcess | None = None
        self._kickoff_result = KickoffResult()
        self._earlier_turns: list[tuple[str, str]] = []
        self._fault: str | None = None
        self._app_failure: str | None = None
        self.session = GatewaySession(
            admit=self._limits.allows,
            on_usage=self._limits.allows,
            on_wait=self._limits.waiting,
            on_over_budget=self._kill,
            on_must_restart=self._kill,
        )
        self._traffic = TrialTraffic(context.proxy, self.session)
        self._agents = SpanAgents()
        if context.plan.divert or self._case.canary:
            self.session.divert = functools.partial(self._divert, context.plan.divert)
        self._planter = TextPlanter(self._case.planted)
        if self._case.planted.replies:
            self.session.edit_reply = self._plant_in_reply
        self.bypassed: tuple[Span, ...] = ()
        """The model calls that bypassed the gateway."""
        self.inspector = TrialInspector(context.plan, self._spawn)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, context: RunContext, planned: PlannedCase) -> AsyncIterator["Trial"]:
        """Prepare a trial, whose folder and processes last until the block ends."""
        apps = TrialApps(context.plan)
        async with context.service_pool.lease(planned, apps) as services:
            with context.worker.workspace() as workspace:
                trial = cls(context, planned, workspace, services, apps)
                with context.gateway.open_session(trial.session):
                    async with trial._traffic.carried(apps.ports.values()):
                        yield trial

    def stop(self, limit: str) -> None:
        """Stop the trial at a limit of the caller's own, which this phrase names."""
        self._limits.stop(limit)

    def trace_so_far(self, number: int) -> Trace:
        """Return what has been seen of a trial that the end of the run is interrupting."""
        self._kickoff_result = KickoffResult(ending="stopped", reason="The run ended first.")
        return self._trace(number, "", {})

    async def run(self, number: int) -> Trace:
        """Run the crew, read the state that it left, and return the trace."""
        try:
            await self._apps.reserve_ports(self._spawn)
            self._process = await self._spawn(self._receive)
        except (ProcessEnded, AppFailed) as ended:
            fault = f"The trial could not start: {str(ended).rstrip('.')}."
            return Trace(case=self._case.name, trial=number, ending="crashed", fault=fault)
        readings = {}
        await self._services.mark_inherited(self.inspector)
        if await self._call("prepare", **self._preparation()) and await self._start_apps():
            await self._services.mark(self.inspector)
            # Without either, only the project's own imports can have sent any.
            if self._case.setup or self._apps.ports:
                self._traffic.end_setup()
            await self._run_turns()
            if self._kickoff_result.ending == "finished":
                self._fault = self._fault or self._planter.why_unplanted(self._collector.members)
            if self._kickoff_result.ending != "unrunnable":
                readings = await self._read_state()
        await self._traffic.settle()
        return self._trace(number, self._process.log, readings)

    async def _start_apps(self) -> bool:
        """Start the suite's apps, and say whether the trial can go on."""
        try:
            await self._apps.start(self._variables, self._traffic.worker_settings)
        except AppFailed as failure:
            self._app_failure = str(failure)
            self._kickoff_result = KickoffResult(ending="unrunnable", reason=str(failure))
            return False
        return True

    async def _read_state(self) -> dict[str, Any]:
        readings = {}
        try:
            with self._traffic.reading_pages() if self._apps.ports else contextlib.nullcontext():
                readings = await self._services.read(self.inspector)
            self._app_failure = await self._apps.describe_exit()
        except AppFailed as failure:
            self._fault = self._fault or str(failure)
        return readings

    async def _run_turns(self) -> None:
        if self._case.user:
            users_fault = await self._context.judge_service.converse(self._case.user, self._say)
            self._fault = self._fault or users_fault
        elif not self._case.turns:
            await self._kickoff(None, self._case.inputs)
        for message in self._case.turns:
            if await self._say(message) is None:
                break

    async def _say(self, message: str) -> str | None:
        """Run one turn and return the crew's answer, or None if the conversation cannot go on."""
        conversation = self._context.plan.suite.settings.conversation
        assert conversation
        inputs = self._case.inputs | conversation.inputs(message, self._earlier_turns)
        if self._kickoff_result.ending != "finished" or not await self._kickoff(message, inputs):
            return None
        self._earlier_turns.append((message, self._kickoff_result.output or ""))
        return self._earlier_turns[-1][1]

    async def _kickoff(self, message: str | None, inputs: dict[str, Any]) -> bool:
        given = {"inputs": inputs, "args": self._case.args, "answers": self._case.answers}
        return await self._call("kickoff", message=message, **given)

    async def _call(self, name: str, **arguments: Any) -> bool:
        """Send a command to the trial's process, and say whether the trial can go on."""
        assert self._process
        self._limits.loading()
        try:
            self._kickoff_result = KickoffResult.model_validate(
                await self._process.call(name, **arguments)
            )
        except ValidationError:
            self._kickoff_result = KickoffResult(ending="crashed")
            self._fault = "It sent a damaged result."
        except ProcessEnded as ended:
            if ended.from_outside:
                self._kickoff_result = KickoffResult(
                    ending="crashed", reason=f"It crashed: {ended}."
                )
                self._fault = f"The trial was cut short: {ended}. Try a lower --concurrency."
            else:
                self._kickoff_result = cut_short(str(ended), self._limits)
        finally:
            self._limits.paused()
        return self._kickoff_result.ending == "finished"

    @property
    def _variables(self) -> dict[str, str]:
        context = self._context
        for_models = context.gateway.variables(self.session, context.port, context.env)
        own = self._services.env | self._apps.urls | self._planter.variables
        if release := context.plan.suite.settings.sandbox.written_for_crewai:
            own[WRITTEN_FOR] = release
        return for_models | context.env | own

    async def _spawn(self, *on_message: Any) -> WorkerProcess:
        process = self._context.plan.trial_process
        return await self._workspace.spawn(process, self._variables, *on_message)

    def _preparation(self) -> dict[str, Any]:
        plan, case = self._context.plan, self._case
        stubs = {
            name: stub.model_dump(by_alias=True)
            | {"python": stub.python and plan.in_project(stub.python)}
            for name, stub in (plan.suite.settings.tools | case.tools).items()
        }
        return {
            "gateway": f"http://127.0.0.1:{self._context.port}/",
            "proxy": self._traffic.worker_settings,
            "files": {plan.in_project(name): text for name, text in case.files.items()},
            "setup": case.setup and plan.in_project(case.setup),
            "stubs": stubs,
            "working_directory": plan.working_directory,
        }

    def _receive(self, message: dict[str, Any], size: int) -> None:
        if message.get("began"):
            self._limits.running()
        self._collector.add(message, size)
        self._traffic.receive(message)
        self._agents.receive(message)
        if self._collector.overflowed:
            self._limits.stop("the limit on a trace's size")
        elif "span" in message:  # Calls that bypass the gateway are limited too.
            self._limits.allows(Usage(calls=self._collector.model_calls))

    async def _divert(
        self, divert: CallInterceptor | None, call: ProviderRequest, span: int | None
    ) -> ProviderRequest | ProviderReply:
        if self._case.canary:
            call = with_canary(call, self._case.canary)
        return divert(call, await self._agents.agent_of(span)) if divert else call

    async def _plant_in_reply(self, exchange: ModelExchange) -> ProviderReply | None:
        agent = await self._agents.agent_of(exchange.span)
        return self._planter.edited(exchange, agent, self._collector.members) if agent else None

    def _kill(self) -> None:
        if self._process:
            self._process.kill()

    def _trace(self, number: int, log: str, readings: dict[str, Any]) -> Trace:
        collector, outcome, inputs = self._collector, self._kickoff_result, self._case.inputs
        began, prices = self._limits.began or time.monotonic(), self._context.gateway.ledger.prices
        reconciled = reconcile(
            collector.spans(),
            self.session.exchanges,
            began,
            raised=outcome.raised,
            prices=prices,
            members=[*collector.members],
        )
        self.bypassed = reconciled.bypassed
        members = [*collector.members]
        if not outcome.whole:  # An agent in a branch that did not run is no misspelling.
            members += [
                _with_inputs_filled_in(member, inputs)
                for member in self._context.plan.project.members
            ]
        trace = Trace(
            case=self._case.name,
            trial=number,
            inputs=inputs,
            args=self._case.args,
            answers=self._case.answers,
            ending=outcome.ending,
            reason=outcome.reason,
            raised=outcome.raised,
            output=outcome.output,
            result=outcome.result,
            also_yielded=outcome.also_yielded,
            seconds=round(self._limits.seconds, 3),
            spans=reconciled.spans,
            members=tuple(dict.fromkeys(members)),
            fingerprints={what: "+".join(sorted(d)) for what, d in collector.fingerprints.items()},
            readings=readings,
            fault=self._fault or collector.fault or reconciled.fault or self._waited_on_provider(),
            app_failure=self._app_failure,
            refusal=reconciled.refusal,
            notes=(*reconciled.notes, *(note for span in reconciled.spans for note in span.notes)),
            blind_spots=tuple(collector.blind_spots),
            notices=(*collector.notices, *failed_call_notices(reconciled.spans)),
            log=log,
        )
        trace = with_crash_notices(with_blind_spots(trace, reconciled.exchanges))
        trace = with_pauses(
            with_written_calls(trace), list(filter(None, collector.pauses.values()))
        )
        timeout = self._limits.timeout_seconds if self._limits.timed_out else None
        is_empty, trace = not trace.spans, self._traffic.added_to(trace, began, timeout)
        if trace.ending == "finished" and trace.output is None and is_empty and not trace.fault:
            trace = never_started(trace, self._context.plan.project.entry)
        app_failure = self._app_failure or self._failed_app_request(trace)
        trace = dataclasses.replace(trace, reason=describe_ending(trace), app_failure=app_failure)
        return self._context.advisor.explain(trace, self._variables)

    def _failed_app_request(self, trace: Trace) -> str | None:
        if failure := find_failed_app_request(trace.spans):
            return self._apps.describe_failure_at(failure.port, failure.what_happened)
        return None

    def _waited_on_provider(self) -> str | None:
        """Describe the outage if the trial timed out while waiting for a provider to answer."""
        for exchange in self.session.exchanges if self._limits.timed_out else ():
            waited = (exchange.ended or time.monotonic()) - exchange.started
            if not exchange.usage and waited > self._limits.timeout_seconds / 2:
                return f"{exchange.provider} had not answered after {waited:.0f} s."
        return None


def _with_inputs_filled_in(member: Member, inputs: dict[str, Any]) -> Member:
    name = re.sub(r"\{([\w-]+)\}", lambda found: str(inputs.get(found[1], found[0])), member.name)
    if name == member.name:
        return member
    return dataclasses.replace(member, name=name, aliases=(member.name, *member.aliases))
