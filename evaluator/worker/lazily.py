"""Importing a few parts of a package whose `__init__` would import every part."""

from __future__ import annotations

import importlib.util
import sys
import threading
from typing import Any


def open_lazily(name: str) -> None:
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
        if missed not in vars(package):
            raise AttributeError(f"module {name!r} has no attribute {missed!r}")
        return vars(package)[missed]

    vars(package)["__getattr__"] = complete
    parent, _, child = name.rpartition(".")
    sys.modules[name] = package
    setattr(sys.modules[parent], child, package)
