"""A second process in a trial's folder, which can inspect it even after the crew has crashed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from evaluator.checks.base import Grade
from evaluator.plan import Plan
from evaluator.sandbox.worker_client import ProcessEnded, WorkerProcess

_SECONDS = 120


class CannotInspect(Exception):
    """Raised when the inspecting process timed out or died. The message says why."""


class _FunctionVerdict(BaseModel):
    """The sandbox's reply after it has run one of the user's Python checks."""

    outcome: Literal["pass", "fail", "error"]
    observed: str


class TrialInspector:
    """Runs Python checks and reads state inside the sandbox, in one trial's folder."""

    def __init__(self, plan: Plan, spawn: Callable[[], Awaitable[WorkerProcess]]) -> None:
        self._plan, self._spawn = plan, spawn
        self._process: WorkerProcess | None = None
        self._turn = asyncio.Lock()

    async def ask(
        self, call: str, seconds: float = _SECONDS, /, **arguments: Any
    ) -> dict[str, Any]:
        """Call one of the worker's functions, and return its reply, which is untrusted."""
        async with self._turn:
            try:
                # The worker may be importing a library, and that wait is not the check's time.
                self._process = self._process or await self._spawn()
                async with asyncio.timeout(seconds):
                    return await self._process.call(call, **arguments)
            except TimeoutError:
                why = f"It took over {seconds:g} s."
            except ProcessEnded as ended:
                why = f"It could not finish: {ended}."
            if self._process:
                self._process.kill()
            self._process = None
            raise CannotInspect(why)

    async def grade(self, call: str, **arguments: Any) -> Grade:
        """Run one of the suite's Python functions, and return its grade."""
        arguments["function"] = self._plan.in_project(arguments["function"])
        try:
            verdict = _FunctionVerdict.model_validate(await self.ask(call, **arguments))
        except CannotInspect as why:
            return Grade("error", str(why))
        except ValidationError:
            return Grade("error", "It sent a damaged result.")
        return Grade(verdict.outcome, verdict.observed)
