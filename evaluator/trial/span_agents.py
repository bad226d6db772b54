"""Tells the gateway which agent made a model call, while the trial is still running."""

import asyncio
import contextlib
from typing import Any

_SPAN_WAIT_SECONDS = 10


class SpanAgents:
    """The agent of each span that the worker has sent so far."""

    def __init__(self) -> None:
        self._agents: dict[str, str | None] = {}
        self._span_arrived = asyncio.Event()

    def receive(self, message: dict[str, Any]) -> None:
        """Take note of a message from the worker, if it is a span that names its agent."""
        if isinstance(span := message.get("span"), dict) and "agent" in span:
            self._agents[str(span.get("id"))] = str(span["agent"]) if span["agent"] else None
            self._span_arrived.set()

    async def agent_of(self, span: int | None) -> str | None:
        """Wait to learn whose model call this is, since a request can arrive before its span."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SPAN_WAIT_SECONDS):
                while span and str(span) not in self._agents:
                    self._span_arrived.clear()
                    await self._span_arrived.wait()
        return self._agents.get(str(span))
