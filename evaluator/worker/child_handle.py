"""The parent's view of one forked child: its messages, its log, its memory and its end."""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path

from .poll_loop import LineSplitter, NonBlockingPipe, PollLoop
from .protocol import MAX_LINE_BYTES
from .tunnels import SendFrame

_LOG_BYTES = 8192


class ChildHandle:
    def __init__(
        self,
        loop: PollLoop,
        send: SendFrame,
        number: int,
        *,
        pid: int,
        talk: int,
        log: int,
        memory_mb: int,
    ) -> None:
        self._send, self._number, self._pid, self._memory_mb = send, number, pid, memory_mb
        self._lines = LineSplitter(self._heard)
        self._talk = NonBlockingPipe(loop, talk, self._lines)
        self._log = NonBlockingPipe(loop, log, self._printed)
        self._tail = b""
        self._killed_for: str | None = None

    def tell(self, line: bytes) -> None:
        self._talk.write(line + b"\n")

    def kill(self, reason: str = "it was stopped") -> None:
        """Kill it, with every process that it started."""
        self._killed_for = self._killed_for or reason
        for kill in (os.killpg, os.kill):  # A very young child has no group of its own yet.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)

    def still_running(self) -> bool:
        """Hold it to its limits; once it has ended, report that and let go of it."""
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        if not pid:
            if self._resident_mb() > self._memory_mb:
                self.kill(f"it ran out of memory, at the limit of {self._memory_mb} MB")
            elif len(self._lines.pending) > MAX_LINE_BYTES:
                self.kill(f"one step of its trace was over {MAX_LINE_BYTES >> 20} MB")
            return True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        self._talk.drain()
        self._send_log()
        self._talk.close()
        self._log.close()
        ending = (self._killed_for, False) if self._killed_for else _describe(status)
        self._send("exit", self._number, ending)
        return False

    def _heard(self, line: bytes) -> None:
        if line.startswith(b'{"reply"'):
            self._send_log()
        self._send("say", self._number, line)

    def _printed(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > _LOG_BYTES:
            # Whole lines only: half a secret would get past redaction.
            self._tail = self._tail[-_LOG_BYTES:].partition(b"\n")[2]

    def _send_log(self) -> None:
        self._log.drain()
        self._send("log", self._number, self._tail.decode(errors="replace"))

    def _resident_mb(self) -> float:
        try:
            pages = int(Path(f"/proc/{self._pid}/statm").read_text().split()[1])
        except (OSError, IndexError):  # There is no /proc on macOS.
            return 0
        return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def _describe(status: int) -> tuple[str, bool]:
    """How it ended, and whether that came from outside it."""
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"its process exited with code {code}", False
    if -code == signal.SIGKILL:
        return "its process was killed, most likely because the sandbox ran out of memory", True
    return f"its process died of signal {-code} ({signal.strsignal(-code)})", False
