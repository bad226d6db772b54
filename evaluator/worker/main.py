"""The worker's entry point, which is run as `python FOLDER PROJECT SCRATCH`."""

from __future__ import annotations

import contextlib
import gc
import os
import resource
import sys
import traceback
from pathlib import Path

from . import frameworks, protocol
from .errors import CannotStartCrew
from .fork_server import ForkServer


def main() -> None:
    """Import the project's frameworks, then serve crewgate's requests until the stream closes."""
    project, scratch = (Path(argument).resolve() for argument in sys.argv[1:3])
    reading, writing = _take_standard_streams()
    os.chdir(scratch)
    _allow_many_sockets()
    # Garbage collection slows down the framework's import, and finds almost nothing there.
    gc.disable()
    try:
        adapters = frameworks.warm_up(project)
    except (Exception, CannotStartCrew) as error:
        cause = str(error) if isinstance(error, CannotStartCrew) else _import_failure(error)
        os.write(writing, protocol.frame("broken", 0, cause))
        return
    # The collector never visits frozen objects, so children do not copy their memory pages.
    gc.freeze()
    gc.enable()
    parent = ForkServer(adapters, project, scratch, reading, writing)
    parent.send("ready", 0, {"framework": frameworks.describe(adapters)})
    parent.serve()
    os._exit(0)  # Skip the interpreter's shutdown, which takes a second with a framework loaded.


def _take_standard_streams() -> tuple[int, int]:
    """Move stdin and stdout to private descriptors, out of reach of `print` and `input`."""
    reading, writing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return reading, writing


def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 8192)), hard))


def _import_failure(error: BaseException) -> dict[str, str]:
    return {
        "error": f"{type(error).__name__}: {error}",
        "traceback": traceback.format_exc(limit=-4),
    }
