"""The worker's parent process, which has the framework imported and forks a child per trial."""

from __future__ import annotations

import _thread
import contextlib
import json
import os
import shutil
import signal
import socket
import time
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import protocol, trial_process
from .adapters import ADAPTERS, FrameworkAdapter
from .child_handle import ChildHandle
from .network.trust import write_bundle
from .poll_loop import LineSplitter, NonBlockingPipe, PollLoop
from .preloading import LibraryPreloader
from .tunnels import TunnelListeners

_CHECK_SECONDS = 0.05


class ForkServer:
    """Forks a child process for each trial, and relays messages between it and crewgate."""

    def __init__(
        self,
        adapters: Sequence[FrameworkAdapter],
        project: Path,
        scratch: Path,
        reading: int,
        writing: int,
    ) -> None:
        self._adapters, self._project, self._scratch = adapters, project, scratch
        self._loop = PollLoop()
        self._children: dict[int, ChildHandle] = {}
        self._workspaces: dict[int, list[int]] = {}
        self._released: set[int] = set()
        frameworks = [name for each in ADAPTERS for name in (each.module, *each.companions)]
        self._preloader = LibraryPreloader(project, frameworks)
        self._unspawned: dict[int, dict[str, Any]] = {}
        self._tunnels = TunnelListeners(self._loop, self.send, self._preloader.note_progress)
        self._serving = True
        self._lifeline, self._lifeline_writer = os.pipe()
        NonBlockingPipe(self._loop, reading, LineSplitter(self._handle_frame), self._stop)
        self._out = NonBlockingPipe(self._loop, writing, on_end=self._stop)

    def send(self, verb: str, number: int, body: object = None) -> None:
        """Send one frame to crewgate."""
        self._out.write(protocol.frame(verb, number, body))

    def serve(self) -> None:
        """Handle requests until crewgate closes the stream or dies, then kill every child."""
        signal.signal(signal.SIGTERM, lambda *_: self._stop())
        checked_at = 0.0
        try:
            while self._serving:
                self._loop.turn(_CHECK_SECONDS)
                self._spawn_waiting()
                if time.monotonic() - checked_at >= _CHECK_SECONDS:
                    checked_at = time.monotonic()
                    self._check_children()
        finally:
            for running in self._children.values():
                running.kill()

    def _stop(self) -> None:
        self._serving = False

    def _handle_frame(self, line: bytes) -> None:
        verb, number, payload = protocol.parse(line)
        if verb == "spawn":
            self._unspawned[number] = json.loads(payload)
        elif verb == "release":
            self._release(number)
        elif verb == "trust":
            bundle = self._scratch / "certificates.pem"
            self.send("answer", number, (str(bundle), write_bundle(json.loads(payload), bundle)))
        elif verb == "say" and number in self._children:
            self._children[number].tell(payload)
        elif verb == "kill" and number in self._children:
            self._children[number].kill()
        else:
            self._tunnels.handle_frame(verb, number, payload)

    def _spawn_waiting(self) -> None:
        """Fork the children that were asked for, except those that wait for a shared library."""
        for number, settings in list(self._unspawned.items()):
            folder, waiting = self._folder(settings["workspace"]), len(self._unspawned)
            if not settings["preloads"] or self._preloader.may_start(folder, waiting):
                del self._unspawned[number], settings["preloads"]
                self._spawn(number, **settings)

    def _spawn(self, number: int, *, workspace: int, memory_mb: int, **settings: Any) -> None:
        ours, theirs = (end.detach() for end in socket.socketpair())
        log, printing = os.pipe()
        try:
            with warnings.catch_warnings():
                # LanceDB warns of any fork, though the risk is only to one that has been used.
                warnings.filterwarnings("ignore", "lancedb fork support")
                pid = os.fork()
        except OSError as error:
            for fd in (ours, theirs, log, printing):
                os.close(fd)
            self.send("exit", number, (f"the sandbox could not start a process: {error}", True))
            return
        if not pid:
            self._become_child(theirs, printing, [ours, log], workspace, settings)
        os.close(theirs)
        os.close(printing)
        self._workspaces.setdefault(workspace, []).append(number)
        self._children[number] = ChildHandle(
            self._loop, self.send, number, pid=pid, channel=ours, log=log, memory_mb=memory_mb
        )

    def _become_child(
        self,
        channel: int,
        printing: int,
        unwanted: list[int],
        workspace: int,
        settings: dict[str, Any],
    ) -> None:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self._loop.forget(self._out.fd)
            self._loop.close_all()
            for fd in (self._out.fd, self._lifeline_writer, *unwanted):
                os.close(fd)
            os.dup2(printing, 1)
            os.dup2(printing, 2)
            os.setsid()
            _thread.start_new_thread(_exit_with_parent, (self._lifeline,))
            with contextlib.suppress(ConnectionError):
                trial_process.serve(
                    self._adapters, channel, self._project, self._folder(workspace), **settings
                )
            # The parent has died, and this thread noticed before `_exit_with_parent` did.
            os.killpg(0, signal.SIGKILL)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)  # A child must never return into the parent's loop.

    def _release(self, workspace: int) -> None:
        for number in self._workspaces.get(workspace, ()):
            if number in self._children:
                self._children[number].kill()
        for number, settings in list(self._unspawned.items()):
            if settings["workspace"] == workspace:
                del self._unspawned[number]
                self.send("exit", number, ("it was stopped", False))
        self._preloader.learn_from(self._folder(workspace))
        self._preloader.note_progress()
        self._released.add(workspace)

    def _check_children(self) -> None:
        """Enforce each child's limits, and delete released workspaces that no child still uses."""
        for number, running in list(self._children.items()):
            if not running.still_running():
                del self._children[number]
        for workspace in list(self._released):
            if self._children.keys().isdisjoint(self._workspaces.get(workspace, ())):
                self._released.remove(workspace)
                self._workspaces.pop(workspace, None)
                shutil.rmtree(self._folder(workspace), ignore_errors=True)

    def _folder(self, workspace: int) -> Path:
        return self._scratch / f"trial-{workspace}"


def _exit_with_parent(lifeline: int) -> None:
    """Kill this child, and all that it started, if the parent is killed.

    This runs on a low-level thread, so that a crew which joins every thread does not wait for it.
    """
    with contextlib.suppress(OSError):  # The crew has closed the descriptor.
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)
