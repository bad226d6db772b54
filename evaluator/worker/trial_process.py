"""The main function of a forked child: it copies the project, then answers crewgate's commands.

The process stays alive after its last command until it is killed. A thread or a server that the
crew left running is therefore still there while the trial is graded.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from .adapters import FrameworkAdapter, Instrumentation
from .commands import COMMANDS
from .context import TrialContext
from .frameworks import ActiveAdapters
from .handoffs import HandoffTracker
from .kickoffs import KickoffTracker
from .recorder import SpanRecorder
from .tools import ToolTracker

_COPIED = "copied"
"""An empty file beside the copy of the project, whose time says when the copy was made."""


def serve(
    adapters: Sequence[FrameworkAdapter],
    channel: int,
    project: Path,
    workspace: Path,
    *,
    env: dict[str, str],
    home: str,
    entry: str,
) -> None:
    """Set up the trial's workspace, then answer the commands that arrive on `channel`."""
    with contextlib.suppress(OSError):
        # When the container runs short of memory, the kernel should kill a trial, not the parent.
        Path("/proc/self/oom_score_adj").write_text("1000")
    root = _enter_workspace(project, workspace, env)
    os.chdir(root / home)

    lock = threading.RLock()
    outgoing = os.fdopen(os.dup(channel), "w", encoding="ascii")

    def send(message: dict[str, object]) -> None:
        line = json.dumps(message)
        with lock:
            outgoing.write(line + "\n")
            outgoing.flush()

    recorder = SpanRecorder(send)
    tools = ToolTracker(recorder)
    instrumentation = Instrumentation(
        recorder=recorder,
        tools=tools,
        handoff_tracker=HandoffTracker(recorder, tools),
        kickoffs=KickoffTracker(recorder),
    )
    context = TrialContext(
        ActiveAdapters(adapters, instrumentation, root, workspace),
        instrumentation,
        root,
        Path.cwd(),
        entry,
        project,
        (workspace / _COPIED).stat().st_mtime_ns,
    )
    send({"reply": {}})
    for line in os.fdopen(channel, "rb"):
        name, arguments = json.loads(line)
        reply = COMMANDS[name](context, **arguments)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # The crew may have closed or replaced it.
                stream.flush()
        send({"reply": reply})


def _enter_workspace(project: Path, workspace: Path, env: dict[str, str]) -> Path:
    """Give this process its own copy of the project, home folder and temporary folder."""
    root, home, temporary = workspace / "project", workspace / "home", workspace / "tmp"
    if not root.exists():
        shutil.copytree(project, root, symlinks=True, copy_function=_copy_writable)
        (workspace / _COPIED).touch()
    for folder in (home, temporary):
        folder.mkdir(exist_ok=True)
    os.environ.update({"HOME": str(home), "TMPDIR": str(temporary), **env})
    tempfile.tempdir = None
    time.tzset()
    return root


def _copy_writable(source: str, target: str) -> None:
    shutil.copyfile(source, target)
    Path(target).chmod(Path(source).stat().st_mode | 0o600)
