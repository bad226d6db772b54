"""Traces a flow's step that another step calls as a method, for which CrewAI sends no event."""

from __future__ import annotations

import contextlib
import inspect
import pkgutil
from collections.abc import Iterator
from typing import Any

from ...handoffs import status_and_error
from ...recorder import SpanRecorder
from .members import is_internal


def watch_direct_steps(recorder: SpanRecorder) -> None:
    """Wrap the object that `@start`, `@listen` and `@router` put in a method's place.

    Older releases leave a plain function there, whose direct calls are not seen:
    https://github.com/crewAIInc/crewAI/blob/1.9.3/lib/crewai/src/crewai/flow/flow_wrappers.py
    """
    try:
        step_type = pkgutil.resolve_name("crewai.flow.flow_wrappers:FlowMethod")
    except ImportError:
        return
    call = step_type.__call__

    @contextlib.contextmanager
    def running(name: str) -> Iterator[None]:
        with recorder.at(recorder.position):
            span = recorder.open("step", name=name)
            try:
                yield
            except BaseException as error:
                status, why = status_and_error(error)
                recorder.close(span, status, error=why)
                raise
            recorder.close(span)

    async def awaited(step: Any, /, *args: Any, **kwargs: Any) -> Any:
        with running(step.__name__):
            return await call(step, *args, **kwargs)

    def watched(step: Any, /, *args: Any, **kwargs: Any) -> Any:
        caller, flow = recorder.nearest("step"), getattr(step, "__self__", None)
        if not caller or caller.name == step.__name__ or flow is None or is_internal(flow):
            return call(step, *args, **kwargs)
        if inspect.iscoroutinefunction(inspect.unwrap(step)):
            return awaited(step, *args, **kwargs)
        with running(step.__name__):
            return call(step, *args, **kwargs)

    step_type.__call__ = watched
