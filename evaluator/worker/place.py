"""Where a child is, and what it has to work with."""

from dataclasses import dataclass
from pathlib import Path

from .adapters import Adapter
from .recorder import Recorder
from .tools import Tools


@dataclass(frozen=True)
class Place:
    adapter: Adapter
    recorder: Recorder
    tools: Tools
    root: Path
    """The trial's copy of the project."""
    home: Path
    """The folder in it that the crew runs in."""
    entry: str
