"""Notes that a crew searches its memory or knowledge, and adds planted text to what it finds."""

from __future__ import annotations

import functools
import inspect
import json
import os
from collections.abc import Callable
from typing import Any

from ..trace import Member
from .recorder import SpanRecorder

MEMORY = Member(kind="retrieval", name="memory")
KNOWLEDGE = Member(kind="retrieval", name="knowledge")
STORES = {MEMORY: "CREWGATE_PLANTED_MEMORY", KNOWLEDGE: "CREWGATE_PLANTED_KNOWLEDGE"}
"""The member that a trace has if the crew searched a store, and the variable for that store's text.

The text is JSON. A variable also reaches the processes that the crew starts.
"""


def plant_in_searches(
    recorder: SpanRecorder, store: Member, owner: Any, method: str, add: Callable[[Any, str], Any]
) -> None:
    """Wrap a method that searches a store. `add` returns a search's result with the text in it."""
    search = getattr(owner, method)

    def with_planted(found: Any) -> Any:
        recorder.declare(store.kind, store.name)
        planted = os.environ.get(STORES[store])
        return add(found, json.loads(planted)) if planted else found

    def plain(*args: Any, **kwargs: Any) -> Any:
        return with_planted(search(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return with_planted(await search(*args, **kwargs))

    wrapper = awaited if inspect.iscoroutinefunction(search) else plain
    setattr(owner, method, functools.update_wrapper(wrapper, search))
