"""Where a child is, and what it has to work with."""

from dataclasses import dataclass
from pathlib import Path

from .adapters import Instrumentation
from .frameworks import ActiveAdapters


@dataclass(frozen=True, eq=False)
class TrialContext:
    frameworks: ActiveAdapters
    instrumentation: Instrumentation
    root: Path
    """The trial's copy of the project."""
    home: Path
    """The folder in it that the crew runs in."""
    entry: str
