"""Gives each process that the crew starts what it needs to join the trial."""

from __future__ import annotations

import functools
import json
import multiprocessing.process
import os
import subprocess
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..adapters import ADAPTERS, Instrumentation
from ..interception import InterceptedCall, OnEnd, intercept
from .command_lines import PythonCommand, read_command
from .journal import TrialJournal
from .relay import ChildRelay, Launch

_STARTUP = str(Path(__file__).with_name("startup"))
_FRAMEWORKS = [adapter.module for adapter in ADAPTERS]
_STDIN, _CWD, _ENV = 4, 10, 11
"""The positions of these arguments of `subprocess.Popen.__init__`, counting `self`."""


class LaunchInterceptor:
    """Adds the trial's variables to each child process, and reports any that cannot be traced."""

    def __init__(
        self, instrumentation: Instrumentation, journal: TrialJournal, relay: ChildRelay, root: Path
    ) -> None:
        self._recorder, self._kickoffs = instrumentation.recorder, instrumentation.kickoffs
        self._journal, self._relay, self._root = journal, relay, root
        self._settings: dict[str, Any] = {}

    def install(self, settings: dict[str, Any]) -> None:
        """Intercept the ways to start a process. Each new interpreter is given these settings."""
        self._settings = settings
        self._export()  # This covers the ways that are not intercepted, such as `os.posix_spawn`.
        intercept(self._recorder, subprocess.Popen, "__init__", self._popen)
        intercept(self._recorder, os, "system", self._system)
        intercept(self._recorder, os, "fork", self._fork)
        intercept(self._recorder, multiprocessing.process.BaseProcess, "start", self._process)

    def _popen(self, call: InterceptedCall) -> OnEnd:
        self._relay.start_polling()
        given = call.get(_ENV, "env")
        pairs = (os.environ if given is None else given).items()
        env = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
        # A process that reads from a pipe, such as an MCP server, works only when it is asked to.
        is_server = call.get(_STDIN, "stdin") == subprocess.PIPE
        call.set(_ENV, "env", env | self._variables(env, announces=not is_server))

        def end(_: Any, error: BaseException | None) -> None:
            process = call.args[0]
            if not error and self._read(process.args, call.get(_CWD, "cwd")) and not is_server:
                launch = functools.partial(Launch, pid=process.pid, is_new_program=True)
                self._relay.launches.append(launch(is_alive=lambda: process.poll() is None))

        return end

    def _system(self, call: InterceptedCall) -> None:
        self._relay.start_polling()
        self._export(announces=True)
        self._read(call.get(0, "command"), None)

    def _fork(self, _: InterceptedCall) -> OnEnd | None:
        """Watch a child that the project's own code forks. A library's is watched elsewhere."""
        files = (
            Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe())
        )
        caller = next(file for file in files if not file.is_relative_to(Path(__file__).parents[1]))
        if not caller.is_relative_to(self._root):
            return None
        self._relay.start_polling()
        # The pipe stays open while the child, or any child that it forks in turn, is alive.
        watched, held = os.pipe()
        os.set_blocking(watched, False)

        def end(pid: int | None, _: BaseException | None) -> None:
            if pid != 0:
                os.close(held)
            if pid:
                is_alive = functools.partial(_is_held_open, watched)
                self._relay.launches.append(
                    Launch(pid=pid, is_alive=is_alive, is_new_program=False)
                )

        return end

    def _process(self, call: InterceptedCall) -> OnEnd:
        self._relay.start_polling()
        self._export()
        process = call.args[0]
        # `start` deletes `_target`. The workers of a pool have one of the library's own.
        work = getattr(process, "_target", None) or type(process)
        work = getattr(work, "func", work)
        file = getattr(sys.modules.get(getattr(work, "__module__", "")), "__file__", None)

        def end(_: Any, error: BaseException | None) -> None:
            if not error and file and Path(file).is_relative_to(self._root):
                is_alive = functools.partial(_is_alive, process)
                self._relay.launches.append(
                    Launch(pid=process.pid, is_alive=is_alive, is_new_program=False)
                )

        return end

    def _read(self, command: Any, folder: Any) -> PythonCommand | None:
        where = Path.cwd() / os.fsdecode(folder or "")
        python = read_command(command, where, self._root, _FRAMEWORKS)
        if python and python.obstacle:
            self._recorder.blind_spot(
                "child_process",
                f"The crew ran `{python.text}`, and `{python.obstacle}` stops crewgate from "
                "tracing that process or applying stubs in it.",
                hides=("agents", "tools", "prompts"),
            )
        return python

    def _export(self, *, announces: bool = False) -> None:
        """Set the variables for children without changing `os.environ`, which the crew reads."""
        for name, value in self._variables(os.environ, announces=announces).items():
            os.putenv(name, value)

    def _variables(self, env: Mapping[str, str], *, announces: bool) -> dict[str, str]:
        state = {"began": self._recorder.began, "kickoffs": self._kickoffs.export()}
        self._journal.write_settings(self._settings | state)
        around = [span for span in self._recorder.enclosing() if span.kind != "model"]
        launch = {
            "bundle": str(Path(__file__).parents[3]),
            "module": f"{__package__}.joining",
            "frameworks": _FRAMEWORKS,
            "journal": str(self._journal.folder),
            "spans": [[span.id, span.kind, span.name[:200]] for span in reversed(around)],
            "announces": announces,
        }
        own = [path for path in env.get("PYTHONPATH", "").split(os.pathsep) if path != _STARTUP]
        paths = [_STARTUP, *(own if own != [""] else [])]
        return {"PYTHONPATH": os.pathsep.join(paths), "CREWGATE_LAUNCH": json.dumps(launch)}


def _is_held_open(pipe: int) -> bool:
    try:
        return bool(os.read(pipe, 1))
    except BlockingIOError:
        return True


def _is_alive(process: Any) -> bool:
    try:
        return bool(process.is_alive())
    except ValueError:  # It has ended, and the crew has closed it.
        return False
