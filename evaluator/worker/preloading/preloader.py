"""The parent's part in preloading: it learns from finished trials, and imports what is safe."""

from __future__ import annotations

import contextlib
import gc
import os
import re
import signal
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..importing import import_if_available
from .trial_imports import read_late_imports
from .vetting import SharingRules, vet

_VETTING_SECONDS = 60
_VARIABLE_NAME = re.compile(r"\b[A-Z][A-Z0-9_]+\b")


class LibraryPreloader:
    """Imports in the parent the libraries that earlier trials of this run had to import.

    It imports on a thread, so that the parent goes on serving the trials that are running. The
    parent must not fork while `is_busy`.
    """

    def __init__(self, project: Path, frameworks: Collection[str]) -> None:
        self._project, self._frameworks = project, frameworks
        self._seen: set[str] = set()
        self._waiting: list[str] = []
        self._own_variables: set[str] = set()
        self._shared_variables: dict[str, str] = {}
        self._importing: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._importing and self._importing.is_alive())

    def learn_from(self, workspace: Path) -> None:
        """Take note of what a finished trial imported."""
        for late in read_late_imports(workspace):
            self._own_variables.update(late.own_variables)
            if late.module not in self._seen:
                self._seen.add(late.module)
                self._waiting.append(late.module)
                self._shared_variables.update(late.shared_variables)

    def start(self) -> None:
        """Start to import the modules that have been learnt since the last time, if any have."""
        if self.is_busy or not self._waiting:
            return
        modules, self._waiting = self._waiting, []
        shared = dict(self._shared_variables)
        reading, writing = os.pipe()
        try:
            if not (vetter := os.fork()):
                self._become_vetter(modules, shared, writing)
        except OSError:  # The trials can still import the modules for themselves.
            os.close(reading)
            return
        finally:
            os.close(writing)
        self._importing = threading.Thread(
            target=_import_accepted, args=(vetter, reading, shared), daemon=True
        )
        self._importing.start()

    def _become_vetter(self, modules: list[str], shared: dict[str, str], writing: int) -> None:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            # A copy of one of the parent's sockets would keep it open after the parent closed it.
            for fd in [int(path.name) for path in Path("/dev/fd").iterdir()]:
                if fd > 2 and fd != writing:
                    with contextlib.suppress(OSError):
                        os.close(fd)
            for fd in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), fd)
            os.environ.update(shared)
            gc.disable()
            vet(
                modules,
                self._rules(),
                lambda module: os.write(writing, f"{module}\n".encode()),
                _VETTING_SECONDS,
            )
        finally:
            os._exit(0)

    def _rules(self) -> SharingRules:
        """Reserve any variable that the project names, since another case's code may set it."""
        variables, packages = set(self._own_variables), set(self._frameworks)
        for file in filter(Path.is_file, self._project.rglob("*.py")):
            variables.update(_VARIABLE_NAME.findall(file.read_text(errors="replace")))
            packages.update(file.relative_to(self._project).with_suffix("").parts)
        return SharingRules(variables=variables, packages=packages)


def _import_accepted(vetter: int, reading: int, shared: Mapping[str, str]) -> None:
    with os.fdopen(reading) as accepted:
        modules = accepted.read().split()
    os.waitpid(vetter, 0)
    gc.disable()
    with _variables_set(shared):
        import_if_available(*modules)
    if modules:
        gc.freeze()
    gc.enable()


@contextlib.contextmanager
def _variables_set(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
