"""What a build or a worker said, kept small, and what it means when one of them dies."""

import asyncio
import signal

from evaluator.text import printable

_KEPT_BYTES = 64 * 1024
_SHOWN_LINES = 25


class LogTail:
    """The end of a stream of any length."""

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
    lines = [line.rstrip()[:500] for line in log.splitlines() if line.strip()]
    return "\n".join(lines[-_SHOWN_LINES:])


def describe_exit(code: int | None, errors: str) -> str:
    if code is None:
        cause = "The worker closed its stream."
    elif code < 0:
        cause = f"The worker was ended by signal {-code} ({signal.strsignal(-code)})."
    else:
        cause = f"The worker exited with code {code}."
    return f"{cause}\n{last_lines(errors)}".strip()
