"""The interface that both sandboxes offer: they start a worker and give a stream to talk to it."""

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
    """Once the stream has ended, returns why the worker died and the end of its standard error."""


class Sandbox(Protocol):
    """A place to run the user's code: a Docker container, or a process on this machine."""

    @property
    def name(self) -> str:
        """The sandbox's name in reports, which is `docker` or `local`."""

    def open(self, say: Callable[[str], None]) -> AbstractAsyncContextManager[WorkerConnection]:
        """Build the crew's environment and start the worker, reporting progress to `say`.

        Raises CannotEvaluate. It leaves nothing running when it ends, even if it is cancelled.
        """
