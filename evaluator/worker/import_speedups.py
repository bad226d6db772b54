"""Ways to shorten the parent's imports, which are half of a small run."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def reading_ahead(packages: Iterable[str]) -> Iterator[None]:
    """Have another core fetch these packages' bytecode. A new container has none of it cached."""
    reader = 0
    with contextlib.suppress(OSError):
        if (os.cpu_count() or 1) > 1 and not (reader := os.fork()):
            try:
                _read(packages)
            finally:
                os._exit(0)
    try:
        yield
    finally:
        if reader:
            with contextlib.suppress(OSError):
                os.kill(reader, signal.SIGKILL)
                os.waitpid(reader, 0)


def _read(packages: Iterable[str]) -> None:
    for spec in filter(None, map(importlib.util.find_spec, packages)):
        for folder in spec.submodule_search_locations or ():
            for file in Path(folder).rglob("*.py*"):
                # Python only compares a source's date with its bytecode's.
                _ = file.read_bytes() if file.suffix == ".pyc" else file.stat()


def import_package_lazily(name: str) -> None:
    """Let the package's submodules be imported, and run its `__init__` only once a name is missed.

    That is sound for an `__init__` which does nothing but gather its submodules' names.
    """
    spec = importlib.util.find_spec(name)
    if name in sys.modules or not (spec and spec.loader):
        return
    package, lock, unrun = importlib.util.module_from_spec(spec), threading.RLock(), [spec.loader]

    def complete(missed: str) -> Any:
        # `inspect` and `warnings` ask every module for special names.
        if missed == "__all__" or not missed.startswith("__"):
            with lock:
                if unrun:
                    unrun.pop().exec_module(package)
        if missed in vars(package):
            return vars(package)[missed]
        if package.__getattr__ is not complete:  # The `__init__` is lazy too, and has taken over.
            return package.__getattr__(missed)
        raise AttributeError(f"module {name!r} has no attribute {missed!r}")

    vars(package)["__getattr__"] = complete
    parent, _, child = name.rpartition(".")
    sys.modules[name] = package
    setattr(sys.modules[parent], child, package)
