"""The base classes of framework adapters. `docs/frameworks.md` shows how to write one."""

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
    """The tracing objects that all adapters in a trial share, so that there is a single trace."""

    recorder: SpanRecorder
    tools: ToolTracker
    handoff_tracker: HandoffTracker
    kickoffs: KickoffTracker


class EntryLoader:
    """Prepares a framework's own objects to be started, when the entry point is or returns one."""

    factories: ClassVar[tuple[str, ...]] = ()
    """Names of classes. A function that returns one of them only builds it, and runs nothing."""

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        """Prepare an object to start with the case's inputs, or return None if it is not ours."""
        return None

    def load_definition(self, file: Path, name: str, inputs: CaseInputs) -> LoadedEntry:
        """Prepare the object that a JSON or YAML file defines, for a file the adapter `reads`."""
        raise NotImplementedError

    def answer(self, value: Any) -> EntryResult | None:
        """Read the text and result from a returned value, or return None if it is not ours."""
        return None

    def is_kickoff(self, function: Any) -> bool:
        """Return whether this is the framework's method for starting a run, like `graph.invoke`."""
        return False


class FrameworkAdapter:
    """Teaches the worker to import, isolate and trace one agent framework.

    An adapter's module is imported even when its framework is not installed, so it must import the
    framework only inside its methods.
    """

    title: ClassVar[str]
    distribution: ClassVar[str]
    module: ClassVar[str]
    """The framework's top-level module. A project that imports it uses the framework."""
    companions: ClassVar[tuple[str, ...]] = ()
    """Other modules whose import suggests that the project uses the framework."""
    definitions: ClassVar[tuple[str, ...]] = ()
    """The usual names of JSON files that define a crew for this framework without any Python."""
    tested: ClassVar[tuple[str, str]]
    """The oldest and the newest release that the tests run, each as `major.minor`."""
    environment: ClassVar[Mapping[str, str]] = {}
    """Environment variables that switch telemetry off. They are set before the import."""

    def warm_up(self, project: Path) -> None:
        """Import the framework in the parent. This must run no project code and start no thread."""
        importlib.import_module(self.module)

    def isolate(self, workspace: Path) -> None:
        """Point the framework's storage at the trial's workspace. This runs in each new child."""

    def observe(self, instrumentation: Instrumentation) -> EntryLoader:
        """Start tracing the framework. This runs in each trial, before the project uses it."""
        raise NotImplementedError

    def reads(self, file: Path) -> bool:
        """Return whether this file, which is not Python, defines something the framework runs."""
        return file.name in self.definitions

    def version(self) -> str | None:
        """Return the installed version of the framework, or None if it is not installed."""
        try:
            return importlib.metadata.version(self.distribution)
        except importlib.metadata.PackageNotFoundError:
            return None

    def warning(self) -> str | None:
        """Return a warning for the report if the installed version is outside the tested range."""
        version, (oldest, newest) = self.version() or "0", self.tested
        if major_minor(oldest) <= major_minor(version) <= major_minor(newest):
            return None
        tested = oldest if oldest == newest else f"{oldest} to {newest}"
        return (
            f"crewgate is tested with {self.title} {tested}, and the project has {version}. "
            "Compare a trace with what you expect, with `crewgate show`."
        )


def major_minor(version: str) -> tuple[int, ...]:
    """Return the first two numbers of a version, for comparing releases."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
