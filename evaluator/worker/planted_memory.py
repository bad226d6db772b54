"""Notes that a crew searches its memory, and adds a case's planted text to what it recalls."""

from __future__ import annotations

import functools
import inspect
import json
import os
from collections.abc import Callable
from typing import Any

from ..trace import Member
from .recorder import SpanRecorder

PLANTED_MEMORY_VARIABLE = "CREWGATE_PLANTED_MEMORY"
"""Holds the text as JSON. A variable also reaches the processes that the crew starts."""

MEMORY = Member(kind="retrieval", name="memory")
"""A trace has this member if the crew searched its memory."""


def plant_in_recalls(
    recorder: SpanRecorder, owner: Any, method: str, add: Callable[[Any, str], Any]
) -> None:
    """Wrap a method that searches memory. `add` returns a search's result with the text in it."""
    recall = getattr(owner, method)

    def with_planted(recalled: Any) -> Any:
        recorder.declare(MEMORY.kind, MEMORY.name)
        planted = os.environ.get(PLANTED_MEMORY_VARIABLE)
        return add(recalled, json.loads(planted)) if planted else recalled

    def plain(*args: Any, **kwargs: Any) -> Any:
        return with_planted(recall(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return with_planted(await recall(*args, **kwargs))

    wrapper = awaited if inspect.iscoroutinefunction(recall) else plain
    setattr(owner, method, functools.update_wrapper(wrapper, recall))
