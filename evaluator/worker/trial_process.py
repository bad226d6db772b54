"""The main function of a forked child: it copies the project, then answers crewgate's commands.

The process stays alive after its last command until it is killed. A thread or a server that the
crew left running is therefore still there while the trial is graded.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from .adapters import FrameworkAdapter
from .children.journal import TrialJournal
from .commands import COMMANDS
from .context import TrialContext
from .preloading import list_late_imports, reset_inherited_state
from .tracing import ProcessTracing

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
    list_late_imports([adapter.module for adapter in adapters], workspace, dict(os.environ))
    root = _enter_workspace(project, workspace, env)
    os.chdir(root / home)
    reset_inherited_state()

    journal = TrialJournal(Path(tempfile.mkdtemp(prefix="journal-", dir=workspace)), os.getpid())
    lock = threading.RLock()
    outgoing = socket.socket(fileno=os.dup(channel))

    def send(message: dict[str, object]) -> None:
        if not journal.is_reader:  # The crew has forked, and two writers would mix their lines.
            journal.append(message)
            return
        line = json.dumps(message).encode() + b"\n"
        with lock:
            outgoing.sendall(line)

    tracing = ProcessTracing(adapters, send, journal, root)
    os.register_at_fork(after_in_child=lambda: tracing.instrumentation.kickoffs.report_to(send))
    copied_at = (workspace / _COPIED).stat().st_mtime_ns
    context = TrialContext(tracing, root, Path.cwd(), entry, project, copied_at)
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
