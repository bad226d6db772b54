"""Speeds up the parent's imports, which take half the time of a small run."""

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
    """Read these packages' bytecode on another core while the block imports them.

    A new container has none of those files in the disk cache.
    """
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
                # Python does not read a source file that has bytecode: it only checks its date.
                _ = file.read_bytes() if file.suffix == ".pyc" else file.stat()


def import_package_lazily(name: str) -> None:
    """Make a package's submodules importable, and put off its `__init__` until a name is needed.

    This is only safe for an `__init__` that does nothing but re-export its submodules' names.
    """
    spec = importlib.util.find_spec(name)
    if name in sys.modules or not (spec and spec.loader):
        return
    package, lock, unrun = importlib.util.module_from_spec(spec), threading.RLock(), [spec.loader]

    def complete(missed: str) -> Any:
        # `inspect` and `warnings` look up special names on every module, which must not trigger the
        # import.
        if missed == "__all__" or not missed.startswith("__"):
            with lock:
                if unrun:
                    unrun.pop().exec_module(package)
        if missed in vars(package):
            return vars(package)[missed]
        # The package's own `__init__` has installed a lazy `__getattr__`.
        if package.__getattr__ is not complete:
            return package.__getattr__(missed)
        raise AttributeError(f"module {name!r} has no attribute {missed!r}")

    vars(package)["__getattr__"] = complete
    parent, _, child = name.rpartition(".")
    sys.modules[name] = package
    setattr(sys.modules[parent], child, package)
