"""Runs at the start of every Python process that a trial starts.

Most such processes run no crew, so this only waits for a framework or an HTTP library to be
imported, and loads the worker then. It is a top-level module, so it cannot use relative imports.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys

_HERE = os.path.dirname(__file__)  # noqa: PTH120 (importing pathlib would slow every start)


class _FrameworkWatcher:
    """An import hook that joins this process to the trial just before a framework is imported."""

    def __init__(self, launch: str) -> None:
        self._launch = json.loads(launch)

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._launch["frameworks"] or sys.version_info < (3, 10):
            return None
        sys.meta_path.remove(self)
        sys.path.insert(0, self._launch["bundle"])
        try:
            joining = importlib.import_module(self._launch["module"])
        finally:
            sys.path.remove(self._launch["bundle"])
        joining.join_trial(self._launch)
        return importlib.util.find_spec(name)


def _run_hidden_sitecustomize() -> None:
    """Run the `sitecustomize` that this one hides, if the project or its Python has one."""
    elsewhere = [folder for folder in sys.path if folder != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    for launch in filter(None, map(os.environ.get, ("CREWGATE_PROXY", "CREWGATE_LAUNCH"))):
        sys.meta_path.insert(0, _FrameworkWatcher(launch))
    _run_hidden_sitecustomize()
