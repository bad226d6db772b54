"""What reading can tell about running an entry point: the makings of a first suite."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class EntryPointOutline:
    inputs: dict[str, Any] = field(default_factory=dict)
    """Each with a value from the project's own code, or None where it has none."""
    args: tuple[str, ...] = ()
    """Required command-line arguments: `--flag` as it is, and `<name>` for a value."""
    prompts: tuple[str, ...] = ()
    """What it asks a person, in order."""
    reviews: int = 0
    """How many results it asks a person to approve."""
    draws_page: bool = False
    """Its own code uses Streamlit or the like, and so may wait for a click."""
    route: tuple[str, ...] = ()
    """Agents or steps that run every time, in order."""
    receives: tuple[tuple[str, str], ...] = ()
    """An agent and an input that is written into its prompt."""
    delegates: bool = False
    """Some agent can hand work to another."""
    manager: str | None = None
    """The agent whose job is to hand out the work."""
    result_field: str | None = None
    """A text field of the structured result."""
    models: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """Environment variables that it, or one of its tools, cannot do without."""
    fixed_urls: tuple[str, ...] = ()
    """Model hosts that the code names, and so reaches without the gateway."""
