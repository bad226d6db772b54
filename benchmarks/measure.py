"""What one command costs. Linux only, and meant for a machine that is otherwise idle."""

import contextlib
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    """Of the whole machine, so that what runs in a container counts too."""
    own_cpu_seconds: float
    """Of the command and the processes that it waited for, whatever else the machine runs."""
    peak_mb: float
    """Of the command's own process."""
    log: str
    """The end of what it printed."""


def measure(command: Sequence[str | Path], folder: Path, env: Mapping[str, str]) -> Cost:
    """The command must succeed: a quick failure is no result."""
    with tempfile.TemporaryFile() as log:
        began, busy, peak = time.monotonic(), _busy_seconds(), 0.0
        waited_for = _childrens_seconds()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        while process.returncode is None:
            peak = max(peak, _peak_mb(process.pid))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
        log.seek(0)
        printed = log.read().decode(errors="replace")[-3000:]
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{printed}")
    own = _childrens_seconds() - waited_for
    return Cost(time.monotonic() - began, _busy_seconds() - busy, own, peak, printed)


def _childrens_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _busy_seconds() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def _peak_mb(pid: int) -> float:
    found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0
