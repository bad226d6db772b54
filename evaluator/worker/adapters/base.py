"""What an adapter is. `docs/frameworks.md` shows how to write one."""

from __future__ import annotations

import importlib.metadata
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ..answer import EntryResult, LoadedEntry
from ..arguments import CaseInputs
from ..handoffs import HandoffTracker
from ..kickoffs import KickoffTracker
from ..recorder import SpanRecorder
from ..tools import ToolTracker


@dataclass(frozen=True, kw_only=True)
class Instrumentation:
    """What the adapters of one trial share, which is why a mixed system has one trace."""

    recorder: SpanRecorder
    tools: ToolTracker
    handoff_tracker: HandoffTracker
    kickoffs: KickoffTracker


class EntryLoader:
    """Starts a framework's own objects, when the entry point is one or returns one."""

    factories: ClassVar[tuple[str, ...]] = ()
    """A function that ends by returning one of these classes only builds, and runs nothing."""

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        """Ready to start with the case's inputs, or None if it is not this framework's."""
        return None

    def load_definition(self, file: Path, name: str, inputs: CaseInputs) -> LoadedEntry:
        """The same, for a file that the adapter `reads`."""
        raise NotImplementedError

    def answer(self, value: Any) -> EntryResult | None:
        """The text and the result in a returned value, or None if it is not this framework's."""
        return None

    def is_kickoff(self, function: Any) -> bool:
        """Whether this is the framework's own way to start its object, as `graph.invoke` is."""
        return False


class FrameworkAdapter:
    """Its module is imported whether or not the framework is there, so it imports that late."""

    title: ClassVar[str]
    distribution: ClassVar[str]
    module: ClassVar[str]
    """A project that imports this uses the framework."""
    companions: ClassVar[tuple[str, ...]] = ()
    """Modules that import the framework, if it is installed."""
    definitions: ClassVar[tuple[str, ...]] = ()
    """The usual names of JSON files that use the framework with no import."""
    tested: ClassVar[tuple[str, str]]
    """The oldest and the newest release that the tests run, each as `major.minor`."""
    environment: ClassVar[Mapping[str, str]] = {}
    """Set before the import, to switch telemetry off."""

    def warm_up(self, project: Path) -> None:
        """Import the framework. Run none of the project's code, and start no thread."""
        importlib.import_module(self.module)

    def isolate(self, workspace: Path) -> None:
        """In a new child: move whatever the framework stores into the trial's workspace."""

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        """In a trial, before the project's code uses the framework: record all that it does."""
        raise NotImplementedError

    def reads(self, file: Path) -> bool:
        """Whether the file, which is not Python, defines something that the framework runs."""
        return file.name in self.definitions

    def version(self) -> str | None:
        try:
            return importlib.metadata.version(self.distribution)
        except importlib.metadata.PackageNotFoundError:
            return None

    def warning(self) -> str | None:
        version, (oldest, newest) = self.version() or "0", self.tested
        if major_minor(oldest) <= major_minor(version) <= major_minor(newest):
            return None
        tested = oldest if oldest == newest else f"{oldest} to {newest}"
        return (
            f"crewgate is tested with {self.title} {tested}, and the project has {version}. "
            "Compare a trace with what you expect, with `crewgate show`."
        )


def major_minor(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
