"""Keeps the end of a build's or a worker's output, and describes how a worker exited."""

import asyncio
import signal

from evaluator.text import printable

_KEPT_BYTES = 64 * 1024
_SHOWN_LINES = 25


class LogTail:
    """Keeps the last 64 KB of a process's output, however much it writes."""

    def __init__(self) -> None:
        self._data = b""

    def add(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-_KEPT_BYTES:]

    async def drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(_KEPT_BYTES):
            self.add(chunk)

    @property
    def text(self) -> str:
        return printable(self._data.decode(errors="replace"))


def last_lines(log: str) -> str:
    """Return the last lines of a log that are not blank, to quote in an error."""
    lines = [line.rstrip()[:500] for line in log.splitlines() if line.strip()]
    return "\n".join(lines[-_SHOWN_LINES:])


def describe_exit(code: int | None, errors: str) -> str:
    """Say how the worker ended, followed by the last lines of its standard error."""
    if code is None:
        cause = "The worker closed its stream."
    elif code < 0:
        cause = f"The worker was ended by signal {-code} ({signal.strsignal(-code)})."
    else:
        cause = f"The worker exited with code {code}."
    return f"{cause}\n{last_lines(errors)}".strip()
