"""Commands that run one of the user's apps beside a trial. Each app has a process of its own."""

from __future__ import annotations

import contextlib
import http.client
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..context import TrialContext
from ..network.processes import proxy_variables
from ..readings.common import path_in_project, quote_url

PORTS = range(20_000, 30_000)
"""These lie below the ports that a system hands out by itself, so no connection takes one."""
PORT_IN_URL = r"(?<=127\.0\.0\.1:)2\d{4}\b"
"""A regular expression for the part of an app's URL that differs between trials."""

_POLL_SECONDS = 0.05
_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class AppProcess:
    """Holds an app's port, and keeps the app running for as long as this process lives."""

    _reservation: socket.socket
    _supervisor: subprocess.Popen[bytes]

    def reserve_port(self, context: TrialContext) -> dict[str, Any]:
        """Choose a free port, and keep other trials and other runs from choosing it.

        The TCP port must stay free for the app, so the UDP port of the same number is the lock.
        """
        for port in random.SystemRandom().sample(PORTS, 100):
            self._reservation = socket.socket(type=socket.SOCK_DGRAM)
            with contextlib.suppress(OSError), socket.socket() as unused:
                self._reservation.bind(("127.0.0.1", port))
                unused.bind(("127.0.0.1", port))
                return {"port": port}
        return {}

    def start(
        self,
        context: TrialContext,
        *,
        command: str,
        folder: str,
        env: dict[str, str],
        proxy: dict[str, Any],
        ready: str | None,
        seconds: float,
    ) -> dict[str, Any]:
        """Start the app, and wait until it is ready, has exited or has run out of time."""
        port = self._reservation.getsockname()[1]
        variables = {
            "PYTHONUNBUFFERED": "1",
            # The project is never installed, so `python -m` would not find its packages.
            "PYTHONPATH": os.pathsep.join([str(context.home / "src"), str(context.home)]),
            **os.environ,
            **env,
            "PORT": str(port),
        }
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", _SUPERVISOR, command],
            cwd=path_in_project(context, folder),
            env=variables | proxy_variables(proxy, variables),
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        deadline, status = time.monotonic() + seconds, None
        while self._supervisor.poll() is None and (left := deadline - time.monotonic()) > 0:
            status = _status_of(port, ready or "/", left) or status
            if status and status < (300 if ready else 500):
                return {"is_ready": True, **self.status(context)}
            time.sleep(_POLL_SECONDS)
        return {"http_status": status, **self.status(context)}

    def status(self, context: TrialContext) -> dict[str, Any]:
        """Return the app's exit code, which is None while it runs."""
        return {"exit_code": self._supervisor.poll()}


def _status_of(port: int, path: str, seconds: float) -> int | None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=seconds)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", quote_url(path))
        with connection.getresponse() as response:
            response.read(2**20)  # A server logs an error if its client leaves early.
            return response.status
    return None


_APP = AppProcess()
COMMANDS: dict[str, Callable[..., dict[str, Any]]] = {
    "reserve_port": _APP.reserve_port,
    "start_app": _APP.start,
    "app_status": _APP.status,
}
