"""The judge's part in a run."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from evaluator.gateway import Gateway
from evaluator.run.plan import Plan
from evaluator.suite.conversation import SimulatedUser
from evaluator.trace import Usage


class Judging:
    def __init__(self, plan: Plan, gateway: Gateway) -> None:
        self.usage = Usage()

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Entered once the gateway serves, before the sandbox is built."""
        yield

    async def converse(
        self, user: SimulatedUser, say: Callable[[str], Awaitable[str | None]]
    ) -> str | None:
        """Play the user until `say` returns None. Returns the fault, if the model failed."""
        return "Simulated users are not available."
