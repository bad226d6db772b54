"""The trial's part in preloading: it lists the libraries that it has to import."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

_LIST = "late-imports.jsonl"
_SAME_IN_EVERY_TRIAL = ("SSL_CERT_FILE",)
"""This names the bundle with the proxy's certificate, of which a run has only one."""


@dataclass(frozen=True)
class LateImport:
    """A module that was imported during a trial."""

    module: str
    by_project: bool
    """Whether the project's own code imported it, and not a framework."""
    own_variables: list[str]
    """The names of the variables whose values in that trial were not the parent's."""
    shared_variables: dict[str, str]
    """The variables that every trial sets to the same value."""


def list_late_imports(
    frameworks: Collection[str], workspace: Path, parents_variables: Mapping[str, str]
) -> None:
    """From now on, list each module that the project or one of these frameworks imports."""

    class Finder:
        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> None:
            if _package(name) in frameworks or not (importer := _importer(sys._getframe(1))):
                return
            by_project = importer.f_code.co_filename.startswith(f"{workspace}{os.sep}")
            by_framework = _package(str(importer.f_globals.get("__name__"))) in frameworks
            if (by_project or by_framework) and _package(name) not in sys.stdlib_module_names:
                _add_to_list(name, by_project, workspace / _LIST, parents_variables)

    sys.meta_path.insert(0, Finder)


def read_late_imports(workspace: Path) -> list[LateImport]:
    """Return what a trial listed, or nothing if the list is missing or was cut short."""
    try:
        lines = (workspace / _LIST).read_text().splitlines()
        return [LateImport(**json.loads(line)) for line in lines]
    except (OSError, ValueError, TypeError):
        return []


def reset_inherited_state() -> None:
    """Renew what two common modules set up when they are imported, if the parent imported them."""
    if generator := sys.modules.get("numpy.random"):
        generator.seed()  # Unlike `random`, it would give every fork the same numbers.
    if process := sys.modules.get("multiprocessing.process"):
        vars(process)["ORIGINAL_DIR"] = str(Path.cwd())


def _add_to_list(module: str, by_project: bool, file: Path, before: Mapping[str, str]) -> None:
    now = dict(os.environ)
    shared = {name: now[name] for name in _SAME_IN_EVERY_TRIAL if name in now}
    own = [name for name in {*now, *before} - set(shared) if now.get(name) != before.get(name)]
    with contextlib.suppress(OSError), file.open("a") as listed:
        listed.write(json.dumps(vars(LateImport(module, by_project, own, shared))) + "\n")


def _importer(frame: FrameType | None) -> FrameType | None:
    """Return the frame of the code that started the import to which this frame belongs."""
    while frame and frame.f_code.co_filename.startswith("<frozen importlib._bootstrap"):
        frame = frame.f_back
    return frame


def _package(module: str) -> str:
    return module.partition(".")[0]
