"""The state that every command in a trial's process is given."""

from dataclasses import dataclass
from pathlib import Path

from .adapters import Instrumentation
from .frameworks import ActiveAdapters
from .tracing import ProcessTracing


@dataclass(frozen=True, eq=False)
class TrialContext:
    """What a trial's process works with: its copy of the project, entry point and tracing."""

    tracing: ProcessTracing
    root: Path
    """The trial's copy of the project."""
    home: Path
    """The folder, inside that copy, in which the crew runs."""
    entry: str
    original: Path
    """The project's files as they were before any trial, from which `root` was copied."""
    copied_at: int
    """When that copy was complete, in nanoseconds by the file system's clock."""

    @property
    def frameworks(self) -> ActiveAdapters:
        return self.tracing.frameworks

    @property
    def instrumentation(self) -> Instrumentation:
        return self.tracing.instrumentation
