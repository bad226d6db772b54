"""Describes a failure inside a trial that the crew survived."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

NoticeKind = Literal[
    "crash",  # A crew or an agent raised, and its caller carried on.
    "tool",  # A tool raised, or a call to one was rejected or only claimed.
    "memory",  # Saving to the crew's memory, or searching it, failed.
    "stalled_flow",  # A flow's router chose a label that no step listens for.
]


@dataclass(frozen=True, kw_only=True)
class Notice:
    """A failure inside a trial, which the report shows even when every check passes."""

    kind: NoticeKind
    message: str
    span: int | None = None
    """The id of the span that failed, or of the one in which the failure happened."""
