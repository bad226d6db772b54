"""The parent's handle on one forked child."""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path

from .poll_loop import LineSplitter, NonBlockingPipe, PollLoop
from .protocol import MAX_LINE_BYTES
from .tunnels import SendFrame

_LOG_BYTES = 8192
_TOO_LARGE = (
    "One value in the trace, such as a tool's result or a prompt, passed crewgate's limit of "
    f"{MAX_LINE_BYTES >> 20} MB. Give the crew smaller inputs, or stub the tool that returns it."
)


class ChildHandle:
    """Relays one forked child's messages and log, enforces its limits and reports its exit."""

    def __init__(
        self,
        loop: PollLoop,
        send: SendFrame,
        number: int,
        *,
        pid: int,
        channel: int,
        log: int,
        memory_mb: int,
    ) -> None:
        self._send, self._number, self._pid, self._memory_mb = send, number, pid, memory_mb
        self._lines = LineSplitter(self._on_message)
        self._channel = NonBlockingPipe(loop, channel, self._on_data)
        self._log = NonBlockingPipe(loop, log, self._on_output)
        self._tail = b""
        self._overflowed = False
        self._killed_for: str | None = None

    def tell(self, line: bytes) -> None:
        """Send one line to the child."""
        self._channel.write(line + b"\n")

    def kill(self, reason: str = "it was stopped") -> None:
        """Kill the child and every process that it started."""
        self._killed_for = self._killed_for or reason
        # A child that has only just been forked has no process group of its own yet.
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)

    def still_running(self) -> bool:
        """Kill the child if it is over a limit. If it has exited, report that and return False."""
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        if not pid:
            if self._resident_mb() > self._memory_mb:
                self.kill(f"it ran out of memory, at the limit of {self._memory_mb} MB")
            return True
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)
        self._channel.drain()
        self._send_log()
        self._channel.close()
        self._log.close()
        ending = (self._killed_for, False) if self._killed_for else _describe_exit(status)
        self._send("exit", self._number, ending)
        return False

    def _on_data(self, data: bytes) -> None:
        if self._overflowed:
            return
        if len(self._lines.pending) + len(data.partition(b"\n")[0]) <= MAX_LINE_BYTES:
            self._lines(data)
            return
        # This is our limit, so it is reported as a fault and not as a crash of the crew.
        self._overflowed = True
        self._send("say", self._number, {"fault": _TOO_LARGE})
        self.kill()

    def _on_message(self, line: bytes) -> None:
        if line.startswith(b'{"reply"'):
            self._send_log()
        self._send("say", self._number, line)

    def _on_output(self, data: bytes) -> None:
        self._tail += data
        if len(self._tail) > _LOG_BYTES:
            # Keep whole lines only, because redaction would not recognise half of a secret.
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


def _describe_exit(status: int) -> tuple[str, bool]:
    """Return how the child ended, and whether the cause was outside the child."""
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"its process exited with code {code}", False
    if -code == signal.SIGKILL:
        return "its process was killed, most likely because the sandbox ran out of memory", True
    return f"its process died of signal {-code} ({signal.strsignal(-code)})", False
