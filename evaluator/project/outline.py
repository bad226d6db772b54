"""The facts about an entry point from which `crewgate init` writes a first suite."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class OldForm:
    """Something in the code that today's CrewAI refuses, and a release that accepted it."""

    what: str
    file: Path
    release: str


@dataclass(frozen=True, kw_only=True)
class EntryPointOutline:
    """What the source says about an entry point: what it needs, and what it always does."""

    inputs: dict[str, Any] = field(default_factory=dict)
    """Each input with an example from the project's own code, or None if there is no example."""
    args: tuple[str, ...] = ()
    """The required command-line arguments: a `--flag` as it is, and `<name>` for a value."""
    uploads: tuple[str, ...] = ()
    """Made-up names for the files that the inputs upload to a page."""
    prompts: tuple[str, ...] = ()
    """The questions that it asks a person, in order."""
    reviews: int = 0
    """The number of results that it asks a person to approve."""
    draws_page: bool = False
    """Whether it is a part of a web page that a trial does not draw, and so may need a click."""
    route: tuple[str, ...] = ()
    """The agents or flow steps that run every time, in order."""
    parallel_steps: tuple[str, ...] = ()
    """Other flow steps that run every time, in no fixed order."""
    endings: tuple[tuple[str, ...], ...] = ()
    """For each router that a flow always reaches, the steps at which its branches end."""
    receives: tuple[tuple[str, str], ...] = ()
    """Pairs of an agent and an input that is written into that agent's prompt."""
    delegates: bool = False
    """Whether any agent can hand work to another."""
    manager: str | None = None
    """The role of the manager, in a hierarchical crew."""
    result_field: str | None = None
    """The name of a text field in the structured result, if there is one."""
    models: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """The environment variables that it or its tools need."""
    imports: tuple[str, ...] = ()
    """The modules from outside the project that it imports as soon as it is loaded."""
    old_form: OldForm | None = None
    """What shows that the code was written for a CrewAI before 0.100, if anything does."""
    fixed_urls: tuple[str, ...] = ()
    """Model URLs that are written in the code. Calls to them bypass the gateway."""
