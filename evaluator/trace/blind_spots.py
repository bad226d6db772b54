"""Describes the parts of a trial that crewgate could not observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Aspect = Literal[
    "agents",  # Which agents and steps ran, and the handoffs between them.
    "tools",  # Which tools were called, with what arguments and results.
    "prompts",  # What the models were sent, and what they replied.
    "usage",  # The number of model calls, their tokens and their cost.
    "requests",  # The HTTP requests that left the trial.
    "outcome",  # The final answer, and the state that the trial left behind.
]
"""A kind of evidence. A check declares those that it needs, and a blind spot those it hides."""

BlindSpotCause = Literal[
    "child_process",  # Part of the crew ran in a process that could not be traced.
    "remote_agent",  # An agent runs on another server.
    "unreported_agent",  # A model was called, and the framework reported no agent calling it.
    "unaccounted_call",  # A model asked for a tool, and nothing shows what came of that.
    "unobserved_tool",  # A tool is of a kind whose body cannot be watched.
    "still_running",  # The entry point returned while the crew was working in the background.
    "paused",  # The run stopped to wait for a person, so the rest of it never happened.
    "unseen_traffic",  # HTTP requests may have bypassed the gateway.
]


@dataclass(frozen=True, kw_only=True)
class BlindSpot:
    """A part of a trial that was out of sight. A check that depends on it cannot be graded."""

    cause: BlindSpotCause
    hides: tuple[Aspect, ...]
    reason: str
    """What was out of sight and why, as a whole sentence."""
    span: int | None = None
    """The id of the span in which it arose, or None if it affects the whole trial."""
    agent: str | None = None
    """If set, only what this agent did is hidden."""
    tool: str | None = None
    """If set, only the calls to this tool are hidden."""
