"""Keeps a stub that names no tool from letting the real tool run in trial after trial."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from evaluator.errors import CannotEvaluate
from evaluator.plan import Plan, PlannedCase
from evaluator.trace import Trace
from evaluator.trial.grading import describe_stray_stub


class StubNameGuard:
    """Tries a stub in one trial alone, when the project's source shows no tool of its name.

    A flow or function builds its tools as it runs, so only a trial can show that a name is wrong.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._tools = [member for member in plan.project.members if member.kind == "tool"]
        self._tried: set[str] = set()
        self._alone = asyncio.Lock()
        self._problem: str | None = None

    @contextlib.asynccontextmanager
    async def admit(self, planned: PlannedCase) -> AsyncIterator[None]:
        """Run a trial in this block. It waits while another is the first to try a doubtful stub."""
        if self._untried(planned):
            async with self._alone:
                if untried := self._untried(planned):
                    self._raise_problem()
                    yield
                    self._tried |= untried
                    return
        self._raise_problem()
        yield

    def check(self, planned: PlannedCase, trace: Trace) -> None:
        """Raise CannotEvaluate if a trial ran to its end without building a stub's tool."""
        if trace.ending == "finished" and not trace.fault:
            self._problem = self._problem or describe_stray_stub(self._names(planned), trace)
        self._raise_problem()

    def _raise_problem(self) -> None:
        if self._problem:
            raise CannotEvaluate(
                f"{self._problem} The run stopped, so that the real tool does not run again."
            )

    def _names(self, planned: PlannedCase) -> list[str]:
        return [*self._plan.suite.settings.tools, *planned.case.settings.tools]

    def _untried(self, planned: PlannedCase) -> set[str]:
        names = set(self._names(planned)) - self._tried
        return {name for name in names if not any(tool.answers_to(name) for tool in self._tools)}
