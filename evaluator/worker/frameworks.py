"""The frameworks that a project uses: imported once in the parent, and observed in each trial."""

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

# Imported lazily, and so once in every trial unless the parent has them already.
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
    """In the parent: import what the project's source shows that it will need."""
    for adapter in ADAPTERS:
        os.environ.update(adapter.environment)
    _stop_searching_for_dotenv()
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
            import_package_lazily(
                "openai.resources"
            )  # The rest of that API is a tenth of the start-up.
        import_if_available(*_OPENAI)
        share_certificates()
    return adapters


def describe(adapters: Sequence[FrameworkAdapter]) -> str:
    return " + ".join(f"{a.distribution} {a.version()}" for a in adapters) or "plain Python"


def _choose(project: Path, libraries: set[str]) -> list[FrameworkAdapter]:
    needed = [adapter for adapter in ADAPTERS if adapter.module in libraries]
    likely = [adapter for adapter in ADAPTERS if libraries.intersection(adapter.companions)]
    if not needed:
        declared = {name for adapter in ADAPTERS for name in adapter.definitions}
        likely += [_reader(file) for file in project.rglob("*.json*") if file.name in declared]
    chosen = [a for a in ADAPTERS if a in needed + likely and a.version()]
    # One that is missing beside one that is there belongs to a stray script, or is optional.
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
    """Libraries look for a `.env` above site-packages, which may be the user's own checkout.

    That file's keys would enter the trial, and its base URL would go round the gateway.
    """
    with contextlib.suppress(ImportError):
        for name in ("dotenv", "dotenv.main"):
            module: Any = importlib.import_module(name)
            module.find_dotenv = lambda *args, **kwargs: ""


class ActiveAdapters:
    """In a trial: the adapters at work. One joins late if an import that we did not see runs."""

    def __init__(
        self,
        warm: Sequence[FrameworkAdapter],
        instrumentation: Instrumentation,
        root: Path,
        workspace: Path,
    ) -> None:
        self._warm, self._instrumentation, self._root, self._workspace = (
            warm,
            instrumentation,
            root,
            workspace,
        )
        self._joined: set[FrameworkAdapter] = set()
        self.loaders: dict[FrameworkAdapter, EntryLoader] = {}
        for adapter in warm:
            adapter.isolate(workspace)

    def observe(self) -> None:
        for adapter in self._warm:
            self._join(adapter)
        others = {adapter.module: adapter for adapter in ADAPTERS if adapter not in self._warm}
        after_import(others.keys(), self._root, lambda module: self._join(others[module]))

    def reader_of(self, file: Path) -> EntryLoader:
        adapter = _reader(file)
        self._join(adapter)
        if adapter not in self.loaders:
            raise _not_installed(adapter)
        return self.loaders[adapter]

    def _join(self, adapter: FrameworkAdapter) -> None:
        if adapter in self._joined or not (adapter in self._warm or adapter.version()):
            return
        self._joined.add(adapter)
        LIBRARY_PACKAGES.add(adapter.module)
        if adapter not in self._warm:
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
