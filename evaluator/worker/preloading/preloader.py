"""The parent's part in preloading: it learns from trials, and imports what is safe."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ..importing import import_if_available
from .project_source import ProjectSource
from .trial_imports import LateImport, read_late_imports
from .vetting import SharingRules, vet

_VETTING_SECONDS = 60
_HEAD_START_SECONDS = 1
"""How long the first trial runs alone, unless it opens a connection or imports a slow library."""
_WORTH_WAITING = 3
"""With fewer trials waiting, they import a library sooner than it can be vetted and shared."""


class LibraryPreloader:
    """Imports in the parent the libraries that earlier trials of this run had to import.

    It imports on a thread, so that the parent goes on serving the trials that are running. The
    parent must not fork while `is_busy`.
    """

    def __init__(self, project: Path, frameworks: Collection[str]) -> None:
        self._project, self._frameworks = ProjectSource(project), frameworks
        self._seen: set[str] = set()
        self._waiting: list[LateImport] = []
        self._own_variables: set[str] = set()
        self._shared_variables: dict[str, str] = {}
        self._importing: threading.Thread | None = None
        self._first_trial: Path | None = None
        self._alone_until = 0.0
        self._has_head_start = True

    @property
    def is_busy(self) -> bool:
        return bool(self._importing and self._importing.is_alive())

    def may_start(self, workspace: Path, waiting: int) -> bool:
        """Say whether a process may be forked now, and if not, get on with what it waits for.

        The run's first trial starts alone, so that the others can share what it imports as it
        loads. `waiting` is the number of processes that have been asked for.
        """
        if self.is_busy:
            return False
        if not self._first_trial:
            self._first_trial, self._alone_until = workspace, time.monotonic() + _HEAD_START_SECONDS
        if self._has_head_start:
            if workspace == self._first_trial:
                return True
            if waiting >= _WORTH_WAITING:
                self.learn_from(self._first_trial)
        self._start()
        self._has_head_start &= self.is_busy or time.monotonic() < self._alone_until
        return not (self.is_busy or self._has_head_start)

    def note_progress(self) -> None:
        """Take note that a trial has opened a connection or ended, and so has loaded its crew."""
        self._alone_until = 0

    def learn_from(self, workspace: Path) -> None:
        """Take note of what a trial has imported so far."""
        for late in read_late_imports(workspace):
            self._own_variables.update(late.own_variables)
            is_library = late.module.partition(".")[0] not in self._project.module_names
            if is_library and late.module not in self._seen:
                self._seen.add(late.module)
                self._waiting.append(late)
                self._shared_variables.update(late.shared_variables)

    def _start(self) -> None:
        """Start to import the modules that have been learnt since the last time, if any have."""
        if not self._waiting:
            return
        imports, self._waiting = self._waiting, []
        shared = dict(self._shared_variables)
        reading, writing = os.pipe()
        try:
            if not (vetter := os.fork()):
                self._become_vetter(imports, shared, writing)
        except OSError:  # The trials can still import the modules for themselves.
            os.close(reading)
            return
        finally:
            os.close(writing)
        self._importing = threading.Thread(
            target=_import_accepted, args=(vetter, reading, shared), daemon=True
        )
        self._importing.start()

    def _become_vetter(
        self, imports: list[LateImport], shared: dict[str, str], writing: int
    ) -> None:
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
            is_patching = any(late.by_project for late in imports) and (
                self._project.patches_libraries()
            )
            vet(
                [late.module for late in imports if not (late.by_project and is_patching)],
                self._rules(),
                lambda module: os.write(writing, f"{module}\n".encode()),
                _VETTING_SECONDS,
            )
        finally:
            os._exit(0)

    def _rules(self) -> SharingRules:
        """Reserve any variable that the project names, since another case's code may set it."""
        return SharingRules(
            variables=self._own_variables | self._project.variable_names(),
            packages=self._project.module_names,
            frameworks=self._frameworks,
        )


def _import_accepted(vetter: int, reading: int, shared: Mapping[str, str]) -> None:
    """Import each module as soon as it is accepted, while the next is being tried."""
    gc.disable()
    with os.fdopen(reading) as accepted, _variables_set(shared):
        for line in accepted:
            import_if_available(line.strip())
            gc.freeze()
    os.waitpid(vetter, 0)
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
