"""Runs a shell line, and kills all that it started once it ends or this script's input closes.

It is run as a script, in a session of its own, so that it outlives a trial that is killed. Killing
the trial's process group would miss a server that starts its workers in other groups.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def supervise(line: str) -> int:
    """Run the line to its end, and return its exit code as a shell would."""
    if sys.platform == "linux":
        # Orphans, daemons included, then become children of this process, where they can be found:
        # https://man7.org/linux/man-pages/man2/PR_SET_CHILD_SUBREAPER.2const.html
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    app = subprocess.Popen(line, shell=True, stdin=subprocess.PIPE, start_new_session=True)
    threading.Thread(target=_kill_when_input_closes, args=(app.pid,), daemon=True).start()
    while (ended := os.wait())[0] != app.pid:
        pass
    _kill(-app.pid)
    while children := _children():
        for child in children:
            _kill(child)
        os.wait()
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def _kill_when_input_closes(group: int) -> None:
    os.read(0, 1)
    _kill(-group)


def _kill(target: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, signal.SIGKILL)


def _children() -> list[int]:
    """Return the children of this process, or none on a system that has no /proc."""
    children = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(process.name))
    return children


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1]))
