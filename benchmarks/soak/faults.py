"""What the soak does to a job: to its provider, to GitHub, and to its processes."""

# mypy: allow-untyped-calls

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from aiohttp import web

from tests.support import github
from tests.support.images import engine
from tests.support.providers import ANSWER, Providers, error
from tests.support.shop import COOKIE, Shop

TICKET = re.compile(r"ticket-[0-9a-f]{32}")


class Fault(StrEnum):
    """A soak in which one of these never happened has not shown what it claims."""

    TRIAL = "Trials killed"
    CONTAINER = "Containers killed"
    WORKER = "Local workers killed"
    HICCUP = "Passing provider faults"
    OUTAGE = "Provider outages that outlast the retries"
    SERVICE = "Faults of the tool's service"
    GITHUB = "GitHub faults"


class FaultyProvider(Providers):
    """It also notes when each trial got its last answer, which is the truth that the audit uses."""

    def __init__(self, chance: random.Random, injected: Counter[str]) -> None:
        super().__init__()
        self._chance, self._injected = chance, injected
        self._doomed: dict[str, bool] = {}
        self.answered: dict[str, float] = {}

    async def handle(self, request: web.BaseRequest) -> Any:
        reply = await super().handle(request)
        asked = str(self.seen.pop().body)
        ticket, is_last = TICKET.findall(asked)[0], ANSWER in asked
        quoting_the_key = f"Trouble with {request.headers['Authorization']}."
        if is_last and self._doomed.setdefault(ticket, self._chance.random() < 0.02):
            self._injected[Fault.OUTAGE] += 1
            return error(500, quoting_the_key, {"x-should-retry": "false"})
        if self._chance.random() < 0.1:
            self._injected[Fault.HICCUP] += 1
            if not (status := self._chance.choice((0, 429, 500, 502, 503))) and request.transport:
                request.transport.abort()
            return error(status or 500, quoting_the_key, {"retry-after-ms": "200"})
        if is_last:
            self.answered[ticket] = time.monotonic()
        return reply


class FaultyShop(Shop):
    """The tool's service, which fails some requests and notes the trials that it did answer."""

    def __init__(self, chance: random.Random, injected: Counter[str]) -> None:
        super().__init__(self._answer)
        self._chance, self._injected = chance, injected
        self.served: set[str] = set()

    def _answer(self, request: web.BaseRequest) -> web.Response:
        self.received.clear()
        reply = web.Response(text=f"Hello, {request.headers['X-Api-Key']}.")
        reply.set_cookie("session", COOKIE)
        if self._chance.random() >= 0.05:
            self.served.update(TICKET.findall(request.path))
            return reply
        self._injected[Fault.SERVICE] += 1
        if not (status := self._chance.choice((0, 500, 503))) and request.transport:
            request.transport.abort()
        reply.set_status(status or 500)
        return reply


def trouble_github(stand_in: github.GitHub, chance: random.Random) -> None:
    """Fail one coming request of each kind, perhaps after acting on it."""
    slow_down = github.refusal(
        403, "You have exceeded a secondary rate limit", {"Retry-After": "1"}
    )
    for method in ("GET", "POST", "PATCH", "PUT"):
        reply = chance.choice((github.HANG_UP, github.refusal(502, "Bad Gateway"), slow_down))
        if not any(waiting[0] == method for waiting in stand_in.faults):
            acted = reply is not slow_down and chance.random() < 0.5
            stand_in.fail(method, reply, after_acting=acted)


@dataclass(frozen=True)
class Process:
    parent: int
    command: str


def processes() -> dict[int, Process]:
    """Those of containers too, on an engine that runs on this machine."""
    listing = subprocess.check_output(["ps", "-ewwo", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(None, 3) for line in listing.splitlines())
    return {int(row[0]): Process(int(row[1]), row[3]) for row in rows if row[2][0] != "Z"}


@dataclass(frozen=True)
class Killer:
    """It finds the soak's own worker, and no other, by the process that each trial starts."""

    mark: str
    chance: random.Random

    def trial(self) -> bool:
        running = processes()
        worker = self._worker(running)
        trials = [pid for pid, process in running.items() if process.parent == worker]
        return bool(trials) and _kill(self.chance.choice(trials))

    def sandbox(self, kind: str) -> bool:
        if kind == "local":
            worker = self._worker(processes())
            return worker is not None and _kill(worker)
        for container in engine().containers.list(filters={"label": "crewgate=sandbox"}):
            if self.mark in str(container.top()):
                container.kill()
                return True
        return False

    def _worker(self, running: dict[int, Process]) -> int | None:
        for process in running.values():
            trial = running.get(process.parent)
            if process.command == f"sleep {self.mark}" and trial:
                worker = running.get(trial.parent)
                if worker and worker.command == trial.command and "/worker " in worker.command:
                    return trial.parent
        return None


def _kill(pid: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False
