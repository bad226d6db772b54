"""Starts the user's apps for one trial, and says what went wrong with one."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from evaluator.checks.state.page import describe_app_output
from evaluator.plan import Plan
from evaluator.sandbox.worker_client import ProcessEnded, WorkerProcess

# The worker enforces an app's timeout itself. This margin is for a worker that hangs.
_GRACE_SECONDS = 30
_KILLED = 128 + signal.SIGKILL


class AppFailed(Exception):
    """Raised when an app does not start or is lost. The message gives cause and remedy."""


class _AppReply(BaseModel):
    """The worker's reply to any command about an app."""

    port: int | None = None
    is_ready: bool = False
    exit_code: int | None = None
    http_status: int | None = None


class TrialApps:
    """The apps of one trial. They run in its copy of the project, and end when that is released."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._settings = plan, plan.suite.settings.services.apps
        self._processes: dict[str, WorkerProcess] = {}
        self.ports: dict[str, int] = {}
        """Each app's port in the sandbox, by the variable that holds its URL."""
        self.variables: Mapping[str, str] = {}
        """All of the trial's variables, once the apps have started."""

    @property
    def urls(self) -> dict[str, str]:
        return {name: f"http://127.0.0.1:{port}" for name, port in self.ports.items()}

    async def reserve_ports(self, spawn: Callable[[], Awaitable[WorkerProcess]]) -> None:
        """Choose the ports. Call this before the crew's process starts, since it gets the URLs."""
        for name in self._settings:
            self._processes[name] = await spawn()
            if not (port := (await self._ask(name, "reserve_port")).port):
                raise AppFailed(f"No port was free for the app {name}. Try a lower --concurrency.")
            self.ports[name] = port

    async def start(self, variables: Mapping[str, str], proxy: dict[str, Any]) -> None:
        """Start the apps in the suite's order, each once the one before it is ready."""
        self.variables = variables
        for name, app in self._settings.items():
            reply = await self._ask(
                name,
                "start_app",
                command=app.command,
                folder=self._plan.in_project("."),
                env=self.urls,
                proxy=proxy,
                ready=app.ready,
                seconds=app.timeout_seconds,
            )
            if not reply.is_ready:
                raise self._failure(name, self._why_not_ready(name, reply))

    async def describe_exit(self) -> str | None:
        """Describe an app that has exited by itself. Raise AppFailed for one that was killed."""
        for name in self._settings:
            code = (await self._ask(name, "app_status")).exit_code
            if code == _KILLED:
                why = "was killed, perhaps for lack of memory. Try a lower --concurrency."
                raise self._failure(name, why)
            if code is not None:
                return str(self._failure(name, f"exited with {code} during the trial."))
        return None

    async def output(self, name: str) -> str:
        """Return the last lines that an app has printed."""
        await self._ask(name, "app_status")  # The worker sends the log with each reply.
        return self._processes[name].log

    def describe_failure_at(self, port: int, what_happened: str) -> str:
        """Say what happened to the app at this port, with its name and its last output."""
        name = next(name for name, own in self.ports.items() if own == port)
        return str(self._failure(name, what_happened))

    def _why_not_ready(self, name: str, reply: _AppReply) -> str:
        app = self._settings[name]
        if reply.exit_code is not None:
            remedy = "Its `command` must work in the sandbox, and stay in the foreground."
            return f"exited with {reply.exit_code} before it was ready. {remedy}"
        late = f"was not ready after {app.timeout_seconds:g} s"
        if reply.http_status:
            remedy = "Mend the app, or give `ready` a path that answers 200."
            return f"{late}: {app.ready or '/'} answered {reply.http_status}. {remedy}"
        remedy = "It must listen on 127.0.0.1 at $PORT. If it is slow, raise its `timeout_seconds`."
        return f"{late}: nothing answered on its port. {remedy}"

    async def _ask(self, name: str, call: str, **arguments: Any) -> _AppReply:
        try:
            async with asyncio.timeout(self._settings[name].timeout_seconds + _GRACE_SECONDS):
                return _AppReply.model_validate(await self._processes[name].call(call, **arguments))
        except (ProcessEnded, TimeoutError, ValidationError) as error:
            how = error if isinstance(error, ProcessEnded) else "the sandbox gave no proper answer"
            raise self._failure(name, f"was lost: {how}. Try a lower --concurrency.") from None

    def _failure(self, name: str, what: str) -> AppFailed:
        return AppFailed(f"The app {name} {what} {describe_app_output(self._processes[name].log)}")
