"""Where a child is, and what it has to work with."""

from dataclasses import dataclass
from pathlib import Path

from .adapters import Rig
from .frameworks import Frameworks


@dataclass(frozen=True, eq=False)
class Place:
    frameworks: Frameworks
    rig: Rig
    root: Path
    """The trial's copy of the project."""
    home: Path
    """The folder in it that the crew runs in."""
    entry: str
