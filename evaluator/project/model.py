"""Where a user's crew is, as far as reading can tell."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.trace import Member


@dataclass(frozen=True, kw_only=True)
class Project:
    root: Path
    """The folder that each trial gets a copy of. It holds both the suite and `home`."""
    home: Path
    """The folder that declares the dependencies. Trials run in their copy of it."""
    entry: str
    """A path from `root` with an optional `:name` or `:Class.method`."""
    members: tuple[Member, ...] = ()
    """Agents and tools that the source declares, for crews that build theirs as they go."""
