"""One adapter for each framework. Nothing outside an adapter knows which framework ran."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from ..recorder import Recorder
from ..tools import Tools
from .crewai import CrewAI


class Adapter(Protocol):
    def warm_up(self, project: Path) -> str:
        """In the parent: import the framework, and return its name and version.

        It must run none of the project's code, and start no work on another thread.
        """

    def isolate(self, workspace: Path) -> None:
        """In a new child: move whatever the framework stores into the trial's workspace."""

    def observe(self, recorder: Recorder, tools: Tools) -> None:
        """In a trial, before the project is imported: record all that the framework does."""


def choose_adapter() -> Adapter:
    return CrewAI()
