"""What a run needs from a sandbox: a worker, and a stream to talk to it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

LINE_LIMIT = 64 * 1024 * 1024
"""The longest message that a worker may send, in bytes."""


@dataclass(frozen=True, kw_only=True)
class WorkerConnection:
    """The standard input and output of a running worker."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    explain_exit: Callable[[], Awaitable[str]]
    """Once the stream has ended: why the worker died, with the end of its standard error."""


class Sandbox(Protocol):
    @property
    def name(self) -> str:
        """`docker` or `local`."""

    def open(self, say: Callable[[str], None]) -> AbstractAsyncContextManager[WorkerConnection]:
        """Build the crew's environment and start the worker, telling `say` of each stage.

        Raises CannotEvaluate. Leaves nothing running, however it ends, even when cancelled.
        """
