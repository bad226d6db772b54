"""The result of locating a user's crew."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.trace import Member


@dataclass(frozen=True, kw_only=True)
class Project:
    """Where a user's crew is on disk, and which agents and tools its source declares."""

    root: Path
    """The folder that each trial gets a copy of. It holds both the suite and `home`."""
    home: Path
    """The folder that declares the dependencies. Trials run in their copy of it."""
    entry: str
    """The entry point: a path from `root`, with an optional `:name` or `:Class.method`."""
    members: tuple[Member, ...] = ()
    """The agents and tools found in the source. A trial alone would miss those that the crew only
    creates on a branch that it did not take.
    """
