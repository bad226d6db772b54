"""Finds the frameworks that a project uses, imports them once, and traces them in each trial."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .adapters import ADAPTERS, EntryLoader, FrameworkAdapter, Instrumentation
from .arguments import LIBRARY_PACKAGES
from .errors import CannotStartCrew
from .http import share_certificates
from .import_speedups import import_package_lazily, reading_ahead
from .importing import after_import, import_if_available
from .libraries import imported_libraries
from .mcp_errors import watch_mcp_errors

# The OpenAI client imports these on first use. Importing them in the parent saves every trial from
# doing so.
_OPENAI = (
    *(f"openai.resources.{api}" for api in ("chat", "responses", "embeddings", "beta")),
    "openai.types.chat",
    "httpcore",
    "httpcore2",
    "anyio._backends._asyncio",
)


def warm_up(
    project: Path, adapters: Sequence[FrameworkAdapter] | None = None
) -> Sequence[FrameworkAdapter]:
    """Import, in the parent process, the frameworks that the project's source code uses."""
    prepare_for_imports()
    libraries = imported_libraries(
        project,
        project.rglob("*.py"),
        ["openai", *(name for a in ADAPTERS for name in (a.module, *a.companions))],
    )
    adapters = _choose(project, libraries) if adapters is None else adapters
    with reading_ahead([*(adapter.module for adapter in adapters), "openai"]):
        for adapter in adapters:
            adapter.warm_up(project)
    if adapters or "openai" in libraries:
        with contextlib.suppress(Exception):
            # Importing the rest of that API would add a tenth to the start-up time.
            import_package_lazily("openai.resources")
        import_if_available(*_OPENAI)
        share_certificates()
    return adapters


def prepare_for_imports() -> None:
    """Switch off every framework's telemetry and its search for a `.env` file."""
    for adapter in ADAPTERS:
        os.environ.update(adapter.environment)
    _stop_searching_for_dotenv()


def describe(adapters: Sequence[FrameworkAdapter]) -> str:
    """Name the frameworks in use and their versions, as the report shows them."""
    return " + ".join(f"{a.distribution} {a.version()}" for a in adapters) or "plain Python"


def _choose(project: Path, libraries: set[str]) -> list[FrameworkAdapter]:
    needed = [adapter for adapter in ADAPTERS if adapter.module in libraries]
    likely = [adapter for adapter in ADAPTERS if libraries.intersection(adapter.companions)]
    if not needed:
        declared = {name for adapter in ADAPTERS for name in adapter.definitions}
        likely += [_reader(file) for file in project.rglob("*.json*") if file.name in declared]
    chosen = [a for a in ADAPTERS if a in needed + likely and a.version()]
    # If another framework is installed, a missing one is optional or belongs to a stray script.
    if needed and not chosen:
        raise _not_installed(needed[-1])
    return chosen


def _reader(file: Path) -> FrameworkAdapter:
    return next(adapter for adapter in ADAPTERS if adapter.reads(file))


def _not_installed(adapter: FrameworkAdapter) -> CannotStartCrew:
    return CannotStartCrew(
        f"{adapter.title} is not installed in the crew's environment. Add `{adapter.distribution}` "
        "to the project's dependencies, or point --python at an environment that has it."
    )


def _stop_searching_for_dotenv() -> None:
    """Stop libraries from searching for a `.env` file in the folders above site-packages.

    One of those may be the user's own checkout. The keys in its `.env` would enter the trial, and a
    base URL in it would make model calls bypass the gateway.
    """
    with contextlib.suppress(ImportError):
        for name in ("dotenv", "dotenv.main"):
            module: Any = importlib.import_module(name)
            module.find_dotenv = lambda *args, **kwargs: ""


class ActiveAdapters:
    """The framework adapters that are tracing one trial.

    An adapter is added during the trial if the project imports a framework that reading its source
    code did not reveal.
    """

    def __init__(
        self,
        preloaded: Sequence[FrameworkAdapter],
        instrumentation: Instrumentation,
        root: Path,
        workspace: Path,
    ) -> None:
        self._preloaded, self._instrumentation, self._root, self._workspace = (
            preloaded,
            instrumentation,
            root,
            workspace,
        )
        self._activated: set[FrameworkAdapter] = set()
        self.loaders: dict[FrameworkAdapter, EntryLoader] = {}
        for adapter in preloaded:
            adapter.isolate(workspace)

    def observe(self) -> None:
        """Start tracing the preloaded frameworks now, and any other as soon as it is imported."""
        watch_mcp_errors(self._instrumentation.recorder)
        for adapter in self._preloaded:
            self._activate(adapter)
        others = {adapter.module: adapter for adapter in ADAPTERS if adapter not in self._preloaded}
        after_import(others.keys(), self._root, lambda module: self._activate(others[module]))

    def reader_of(self, file: Path) -> EntryLoader:
        """Return the loader for a JSON or YAML file that defines a crew, graph or agent."""
        adapter = _reader(file)
        self._activate(adapter)
        if adapter not in self.loaders:
            raise _not_installed(adapter)
        return self.loaders[adapter]

    def _activate(self, adapter: FrameworkAdapter) -> None:
        if adapter in self._activated or not (adapter in self._preloaded or adapter.version()):
            return
        self._activated.add(adapter)
        LIBRARY_PACKAGES.add(adapter.module)
        if adapter not in self._preloaded:
            adapter.warm_up(self._root)
            adapter.isolate(self._workspace)
        warning = adapter.warning()
        try:
            self.loaders[adapter] = adapter.observe(self._instrumentation)
        except (AttributeError, ImportError) as error:
            cause = f"{adapter.title} cannot be observed: {error}. {warning or ''}"
            raise CannotStartCrew(cause.strip()) from error
        if warning:
            self._instrumentation.recorder.note(warning)
