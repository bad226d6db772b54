"""The state that every command in a trial's process is given."""

from dataclasses import dataclass
from pathlib import Path

from .adapters import Instrumentation
from .frameworks import ActiveAdapters


@dataclass(frozen=True, eq=False)
class TrialContext:
    """What a trial's process works with: its copy of the project, entry point and tracing."""

    frameworks: ActiveAdapters
    instrumentation: Instrumentation
    root: Path
    """The trial's copy of the project."""
    home: Path
    """The folder, inside that copy, in which the crew runs."""
    entry: str
