"""Finds out, in throwaway processes, which modules can be imported once and shared by all trials.

A module is left out if importing it starts a thread or a process, leaves a file or socket open,
writes a file, draws random bytes, changes the process's settings, reads a trial's variables or
folders, uses a framework or the user's own code, or keeps a function that tracing replaces.
"""

from __future__ import annotations

import _thread
import builtins
import contextlib
import importlib
import os
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .own_packages import OwnPackages

_WORTH_SECONDS = 0.05
"""A module that takes less CPU time than this to import is left to each trial."""
_FORBIDDEN_EVENTS = frozenset(
    {"os.chdir", "os.fork", "os.mkdir", "os.posix_spawn", "os.system", "subprocess.Popen"}
    | {"socket.connect", "socket.getaddrinfo", "sqlite3.connect"}
)
_TRACED_FUNCTIONS = {
    "builtins": ("input",),
    "getpass": ("getpass",),
    "os": ("execv", "execve", "fork", "system", "posix_spawn", "posix_spawnp"),
    "psycopg": ("connect",),
    "psycopg2": ("connect",),
    "socket": ("getaddrinfo",),
}
"""A trial replaces these in their modules. One that a library had already taken would go unseen."""
_READERS_FOR_OTHERS = (__name__, "os", "collections.abc", "_collections_abc")
"""These modules read a variable only on behalf of their caller."""
_HARMLESS_READERS = ("tqdm.std", "tqdm.utils")
"""tqdm searches all the variables, but only for the settings of its progress bars."""
_FORK_SAFE_THREADS = ("jemalloc_bg_thd",)
"""PyArrow's allocator starts this thread, and carries on without it in a forked child:
https://github.com/jemalloc/jemalloc/blob/5.3.0/src/background_thread.c
"""


@dataclass(frozen=True, kw_only=True)
class SharingRules:
    """What a shared module must not touch while it is imported."""

    variables: Collection[str]
    """The variables that a trial may give a value of its own."""
    packages: Collection[str]
    """The packages that each trial must import for itself."""
    frameworks: Collection[str]
    """A module that uses one of these may make tools or agents, which a trial has to trace."""


def vet(
    modules: Sequence[str], rules: SharingRules, accept: Callable[[str], object], seconds: float
) -> None:
    """Call `accept` with each module that is slow to import and safe to share.

    Call this only in a process that is about to exit. Each module is tried in a new fork, which
    goes on to the others only if it is accepted. A rejected module is therefore never already
    loaded when another one imports it.
    """
    deadline, watcher = time.monotonic() + seconds, _ImportWatcher(rules)
    for module in modules:
        if module in sys.modules or time.monotonic() > deadline:
            continue
        if trying := os.fork():
            if os.waitpid(trying, 0)[1] == 0:
                return
            continue
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 0.01))
        if not watcher.imports_cleanly(module):
            os._exit(1)
        signal.setitimer(signal.ITIMER_REAL, 0)
        accept(module)


class _ImportWatcher:
    """Watches what this process does during an import. It cannot be removed again."""

    def __init__(self, rules: SharingRules) -> None:
        self._rules, self._is_watching = rules, False
        self._own_packages = OwnPackages()
        tempfile.tempdir = None  # Asking for the temporary folder then reads a trial's variable.
        # It reads the working folder, but `reset_inherited_state` corrects that in each trial.
        importlib.import_module("multiprocessing.process")
        sys.addaudithook(self._on_event)
        self._before(type(os.environ), "__getitem__", self._on_variable)
        self._before(type(os.environ), "__iter__", lambda _: self._on_trials_variable())
        for function in ("access", "lstat", "stat"):
            self._before(os, function, lambda path, *_: self._on_path(path))
        for function in ("getcwd", "getcwdb", "urandom"):
            self._before(os, function, lambda *_: self._reject())
        self._before(random, "_urandom", self._on_entropy)
        # A seed may be the time, and every trial would then get the same "random" numbers.
        self._before(random.Random, "seed", lambda *_: self._reject())
        self._before(builtins, "__import__", self._on_import)

    def imports_cleanly(self, module: str) -> bool:
        """Import a module, and say whether it is worth sharing. An offence ends the process."""
        before, loaded, began = _process_state(), set(sys.modules), time.process_time()
        self._is_watching = True
        try:
            importlib.import_module(module)
        except BaseException:
            return False
        finally:
            self._is_watching = False
        return (
            time.process_time() - began >= _WORTH_SECONDS
            and _process_state() == before
            and not any(map(self._is_reserved, added := set(sys.modules) - loaded))
            and not any(self._own_packages.include(sys.modules[name]) for name in added)
            and not _keep_a_traced_function(added)
        )

    def _before(self, owner: Any, name: str, look: Callable[..., None]) -> None:
        original = getattr(owner, name)

        def watched(*args: Any, **kwargs: Any) -> Any:
            if self._is_watching:
                look(*args)
            return original(*args, **kwargs)

        setattr(owner, name, watched)

    def _on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._is_watching:
            return
        is_write = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        is_reserved = event == "import" and self._is_reserved(args[0])
        if event in _FORBIDDEN_EVENTS or is_write or is_reserved:
            self._reject()
        if event in ("open", "os.listdir", "os.scandir"):
            self._on_path("." if args[0] is None else args[0])

    def _on_import(self, name: str, *rest: Any) -> None:
        is_relative = len(rest) == 4 and rest[3]
        if not is_relative and name.partition(".")[0] in self._rules.frameworks:
            self._reject()

    def _on_entropy(self, _: int) -> None:
        # NumPy seeds its own generator as it loads, and `reset_inherited_state` seeds it again.
        if "numpy.random" not in sys.modules or hasattr(sys.modules["numpy.random"], "seed"):
            self._reject()

    def _on_variable(self, _: object, name: str | bytes) -> None:
        if os.fsdecode(name) in self._rules.variables:
            self._on_trials_variable()

    def _on_trials_variable(self) -> None:
        frame: Any = sys._getframe()
        while frame.f_globals.get("__name__") in _READERS_FOR_OTHERS:
            frame = frame.f_back
        if frame.f_globals.get("__name__") not in _HARMLESS_READERS:
            self._reject()

    def _on_path(self, path: Any) -> None:
        # Python looks for the source of generated code under names such as `<string>`.
        if not (isinstance(path, int) or os.fsdecode(path).startswith(("/", "<"))):
            self._reject()

    def _is_reserved(self, module: str) -> bool:
        package = module.partition(".")[0]
        return package in self._rules.packages or package in self._rules.frameworks

    def _reject(self) -> None:
        os._exit(1)  # The module could catch an exception.


def _keep_a_traced_function(modules: Collection[str]) -> bool:
    traced = {
        id(function)
        for owner, names in _TRACED_FUNCTIONS.items()
        for name in names
        if (function := getattr(sys.modules.get(owner), name, None))
    }
    others = (sys.modules[name] for name in modules if name not in _TRACED_FUNCTIONS)
    return any(
        id(kept) in traced for each in others for kept in getattr(each, "__dict__", {}).values()
    )


def _process_state() -> object:
    """Return the parts of this process that importing a shared module must leave as they are."""
    threads = []
    with contextlib.suppress(OSError):  # There is no /proc on macOS.
        threads = [file.read_text().strip() for file in Path("/proc/self/task").glob("*/comm")]
    return (
        _thread._count(),
        sorted(name for name in threads if name not in _FORK_SAFE_THREADS),
        len(list(Path("/dev/fd").iterdir())),
        [signal.getsignal(number) for number in sorted(signal.valid_signals())],
        dict(os.environ),
        list(sys.path),
        random.getstate(),
    )
