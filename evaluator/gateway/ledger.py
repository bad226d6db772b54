"""What the gateway knows of each trial's model calls."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from evaluator.trace import Usage


@dataclass(kw_only=True)
class Exchange:
    """One request and its reply."""

    provider: str
    generates: bool
    """It asks a model for text, as opposed to embeddings or a token count."""
    span: int | None
    """The span that made it, if the worker could tell."""
    started: float
    ended: float | None = None
    model: str = ""
    usage: Usage | None = None
    """Set when a model did the work."""
    fault: str | None = None
    """The provider's failure."""
    hopeless: bool = False
    """The fault is one that waiting will not mend: a key or an address is wrong."""
    refusal: str | None = None
    """The provider's objection to the request, which is the crew's failure."""


@dataclass(kw_only=True)
class Ticket:
    """A trial's right to use the gateway, and its account there."""

    admit: Callable[[Usage], bool] = lambda _: True
    """Given the usage so far with one more call counted, whether that call may be made."""
    on_usage: Callable[[Usage], object] = lambda _: None
    """Told the usage so far, after each reply."""
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    exchanges: list[Exchange] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    in_flight: int = 0
