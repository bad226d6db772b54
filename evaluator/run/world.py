"""What lies outside a trial's process: its own databases, and the state that it leaves."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from evaluator.run.inspector import Inspector
from evaluator.run.plan import Plan, PlannedCase
from evaluator.run.remote import Worker


class World:
    """One trial's."""

    def __init__(self) -> None:
        self.env: dict[str, str] = {}

    async def mark(self, inspector: Inspector) -> None:
        """After the case's `setup`, before the crew."""

    async def read(self, inspector: Inspector) -> dict[str, Any]:
        """After the crew: the trace's `readings`."""
        return {}


class Worlds:
    @contextlib.asynccontextmanager
    async def lease(self, planned: PlannedCase) -> AsyncIterator[World]:
        yield World()


@contextlib.asynccontextmanager
async def open_worlds(
    plan: Plan, worker: Worker, say: Callable[[str], None]
) -> AsyncIterator[Worlds]:
    yield Worlds()
