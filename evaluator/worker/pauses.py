"""Answers a run that has paused for a person, from the case's `answers`."""

from __future__ import annotations

import sys

from .stdin import ScriptedStdin

_APPROVALS = frozenset(("", "y", "yes", "ok", "true", "approve", "approved", "accept", "continue"))


def next_answer(question: object) -> str | None:
    """Take the next of the case's `answers`. With none left, the run has to stay paused."""
    stdin = sys.stdin
    return stdin.ask(question) if isinstance(stdin, ScriptedStdin) and stdin.has_answers else None


def is_approval(answer: str) -> bool:
    """Return whether an answer lets a paused step go ahead. Any other answer refuses it."""
    return answer.strip().rstrip(".!").casefold() in _APPROVALS
