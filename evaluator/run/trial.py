"""One trial: a fresh process in its own copy of the project, from its start to its trace."""

import asyncio
import contextlib
import dataclasses
import re
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from evaluator.checks.base import Grade
from evaluator.checks.limit import Limit, name_loop
from evaluator.gateway import Gateway, Ticket
from evaluator.run.assembly import Collector, join
from evaluator.run.plan import Plan, PlannedCase
from evaluator.run.remote import Process, ProcessEnded, Worker, Workspace
from evaluator.text import clip
from evaluator.trace import Ending, Member, Raised, Trace, Usage

_INSPECTION_SECONDS = 120
_GRADE = TypeAdapter(Grade)


@dataclass(frozen=True, kw_only=True)
class Stage:
    """What the trials of a run share."""

    plan: Plan
    worker: Worker
    gateway: Gateway
    port: int
    """The gateway's, inside the sandbox."""
    env: dict[str, str]
    """The suite's variables, with their values."""


class _Outcome(BaseModel):
    """The worker's reply to `kickoff`, or our own account when there was none."""

    ending: Ending
    reason: str | None = None
    raised: Raised | None = None
    output: str | None = None
    result: Any = None
    seconds: float | None = None
    whole: bool = False


class Trial:
    def __init__(self, stage: Stage, planned: PlannedCase, workspace: Workspace) -> None:
        self._stage, self._planned, self._workspace = stage, planned, workspace
        self._collector = Collector()
        self._limits = [e.check for e in planned.expect if isinstance(e.check, Limit)]
        self._limits.append(stage.plan.suite.settings.budget.trial_limit)
        self._process: Process | None = None
        self._inspector: Process | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._began: float | None = None
        self._stopped_at: str | None = None
        self.ticket = Ticket(admit=self._within_limits, on_usage=self._within_limits)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, stage: Stage, planned: PlannedCase) -> AsyncIterator["Trial"]:
        """The trial's folder and processes last until the block ends, for its checks to see."""
        with stage.worker.workspace() as workspace:
            trial = cls(stage, planned, workspace)
            with stage.gateway.admitting(trial.ticket):
                yield trial

    async def run(self, number: int) -> Trace:
        case = self._planned.case
        try:
            self._process = await self._spawn(self._hear)
        except ProcessEnded as ended:
            fault = f"The trial could not start: {ended}."
            return Trace(case=case.name, trial=number, ending="crashed", fault=fault)
        self._stop_after(self._limits[-1].seconds or 0)  # Loading the project can hang too.
        try:
            reply = await self._process.call("kickoff", **self._kickoff())
            outcome = _Outcome.model_validate(reply)
        except ValidationError:
            outcome = _Outcome(ending="crashed")
            self._collector.fault = "The trial sent a damaged result."
        except ProcessEnded as ended:
            outcome = self._cut_short(str(ended))
        finally:
            if self._timer:
                self._timer.cancel()
        return self._trace(number, outcome)

    async def inspect(self, call: str, **arguments: Any) -> Grade:
        """Grade something in a second process, so that it works after the first has crashed."""
        if "function" in arguments:
            arguments["function"] = self._stage.plan.in_project(arguments["function"])
        try:
            async with asyncio.timeout(_INSPECTION_SECONDS):
                self._inspector = self._inspector or await self._spawn()
                return _GRADE.validate_python(await self._inspector.call(call, **arguments))
        except TimeoutError:
            why = f"It took over {_INSPECTION_SECONDS} s."
        except ProcessEnded as ended:
            why = f"It could not finish: {ended}."
        except ValidationError:
            why = "It sent a damaged result."
        if self._inspector:
            self._inspector.kill()
        self._inspector = None
        return Grade("error", why)

    async def _spawn(self, *on_message: Any) -> Process:
        stage, project = self._stage, self._stage.plan.project
        return await self._workspace.spawn(
            *on_message,
            env=stage.gateway.variables(self.ticket, stage.port) | stage.env,
            home=str(project.home.relative_to(project.root)),
            entry=project.entry,
            memory_mb=stage.plan.suite.settings.sandbox.trial_memory_mb,
        )

    def _kickoff(self) -> dict[str, Any]:
        plan, case = self._stage.plan, self._planned.case.settings
        stubs = {
            name: stub.model_dump(by_alias=True)
            | {"python": stub.python and plan.in_project(stub.python)}
            for name, stub in (plan.suite.settings.tools | case.tools).items()
        }
        return {
            "gateway": f"http://127.0.0.1:{self._stage.port}/",
            "inputs": case.inputs,
            "args": case.args,
            "answers": case.answers,
            "files": {plan.in_project(name): text for name, text in case.files.items()},
            "setup": case.setup and plan.in_project(case.setup),
            "stubs": stubs,
        }

    # Limits

    def _hear(self, message: dict[str, Any], size: int) -> None:
        if message.get("began") and self._began is None:
            self._began = time.monotonic()
            self._stop_after(min(limit.seconds for limit in self._limits if limit.seconds))
        self._collector.add(message, size)
        if self._collector.overflowed:
            self._stop("the limit on a trace's size")
        elif "span" in message:  # Calls that go round the gateway are limited too.
            self._within_limits(Usage(calls=self._collector.model_calls))

    def _within_limits(self, usage: Usage) -> bool:
        if exceeded := next(filter(None, (limit.exceeded(usage) for limit in self._limits)), None):
            self._stop(exceeded)
        return not self._stopped_at

    def _stop_after(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(seconds, self._stop, f"the limit of {seconds:g} s")

    def _stop(self, limit: str) -> None:
        if self._process and not self._stopped_at:
            self._stopped_at = limit
            self._process.kill()

    def _cut_short(self, how: str) -> _Outcome:
        if self._began is None:
            how = f"it passed {self._stopped_at}" if self._stopped_at else how
            return _Outcome(ending="unrunnable", reason=f"Loading the project failed: {how}.")
        if self._stopped_at:
            return _Outcome(ending="stopped", reason=f"It was stopped at {self._stopped_at}.")
        return _Outcome(ending="crashed", reason=f"It crashed: {how}.")

    # The trace

    def _trace(self, number: int, outcome: _Outcome) -> Trace:
        assert self._process
        case, began = self._planned.case, self._began or time.monotonic()
        joined = join(self._collector.spans(), self.ticket.exchanges, began)
        raised = outcome.raised
        members = [*self._collector.members]
        if not outcome.whole:  # An agent in a branch that did not run is no misspelling.
            members += [_filled(m, case.settings.inputs) for m in self._stage.plan.project.members]
        trace = Trace(
            case=case.name,
            trial=number,
            inputs=case.settings.inputs,
            ending=outcome.ending,
            reason=outcome.reason
            or (raised and f"It raised {raised.types[0]}: {clip(raised.message, 400)}"),
            raised=raised,
            output=outcome.output,
            result=outcome.result,
            seconds=round(outcome.seconds or time.monotonic() - began, 3),
            spans=joined.spans,
            members=tuple(dict.fromkeys(members)),
            fault=self._collector.fault or joined.fault or self._waited_on_provider(outcome),
            refusal=joined.refusal,
            notes=(*joined.notes, *(note for span in joined.spans for note in span.notes)),
            log=self._process.log,
        )
        if trace.ending == "stopped":
            return dataclasses.replace(trace, reason=f"{trace.reason} {name_loop(trace)}".strip())
        return trace

    def _waited_on_provider(self, outcome: _Outcome) -> str | None:
        """A provider that never answers is an outage, and not a slow crew."""
        ours = self._stopped_at == f"the limit of {self._limits[-1].seconds:g} s"
        if outcome.ending != "stopped" or not ours:
            return None
        for exchange in self.ticket.exchanges:
            waited = (exchange.ended or time.monotonic()) - exchange.started
            if not exchange.usage and waited > (self._limits[-1].seconds or 0) / 2:
                return f"{exchange.provider} had not answered after {waited:.0f} s."
        return None


def _filled(member: Member, inputs: dict[str, Any]) -> Member:
    name = re.sub(r"\{([\w-]+)\}", lambda found: str(inputs.get(found[1], found[0])), member.name)
    if name == member.name:
        return member
    return dataclasses.replace(member, name=name, aliases=(member.name, *member.aliases))
