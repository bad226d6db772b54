"""Intercepts the kickoffs that the user's code makes, to give them the case's inputs."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from ....trace import Kind
from ...errors import CannotStartCrew, is_clean_exit
from ...interception import InterceptedCall, OnEnd, intercept
from ...jsonable import to_jsonable
from ..base import Instrumentation
from . import legacy
from .inputs import placeholders, require_placeholders, state_from
from .members import is_internal

Agent: Any = pkgutil.resolve_name("crewai:Agent")
Crew: Any = pkgutil.resolve_name("crewai:Crew")
Flow: Any = pkgutil.resolve_name("crewai.flow.flow:Flow")

_inside = ContextVar("inside_a_kickoff", default=False)
"""True inside a kickoff. A crew's callbacks may start another crew before its span opens."""


class KickoffInterceptor:
    """Gives the case's inputs to each crew, flow or agent that the user's code starts."""

    def __init__(self, instrumentation: Instrumentation) -> None:
        self._recorder, self._kickoffs = instrumentation.recorder, instrumentation.kickoffs

    def install(self) -> None:
        """Intercept the kickoff methods. The others, such as `kickoff_for_each`, call these."""
        intercept(self._recorder, Crew, "kickoff", self._kickoff)
        if hasattr(Crew, "akickoff"):
            intercept(self._recorder, Crew, "akickoff", self._kickoff)
        intercept(self._recorder, Flow, legacy.flow_kickoff_method(), self._kickoff)
        intercept(self._recorder, Flow, "kickoff", self._watch_for_exit)
        if legacy.agents_can_kick_off():
            intercept(self._recorder, Agent, "kickoff", self._kickoff)
            intercept(self._recorder, Agent, "kickoff_async", self._kickoff)

    def _kickoff(self, call: InterceptedCall) -> OnEnd | None:
        source, kickoffs = call.args[0], self._kickoffs
        if is_internal(source):
            return None
        first = len(self._recorder.spans)
        if _inside.get() or kickoffs.is_nested:
            given = to_jsonable(call.get(1, "inputs"))
            return lambda _, error: self._record_error(source, first, error, given)
        with kickoffs.beginning():
            if kickoffs.inputs:
                self._give_inputs(source, call)
            if isinstance(source, Crew) and not kickoffs.begun:
                self._check_inputs(source, call.get(1, "inputs"))
        _inside.set(True)
        given = to_jsonable(call.get(1, "inputs"))

        def end(returned: Any, error: BaseException | None) -> None:
            _inside.set(False)
            self._record_error(source, first, error, given)
            if not error:
                kickoffs.last = (source, returned)

        return end

    def _record_error(
        self, source: Any, first: int, error: BaseException | None, inputs: Any = None
    ) -> None:
        """Account for what ended a kickoff, whose spans are those from `first` on."""
        if is_clean_exit(error):
            if isinstance(source, Flow):
                self._close_exited_flow(source, first)
        elif isinstance(error, Exception | SystemExit) and not isinstance(source, Agent):
            self._record_crash(source, first, error, inputs)

    def _record_crash(self, source: Any, first: int, error: BaseException, inputs: Any) -> None:
        """Make sure that a kickoff which raised leaves a failed span.

        CrewAI has no event for a crash in a `before_kickoff` callback or, before 1.15, in a flow.
        A crash in an `after_kickoff` callback comes after the event that says the crew completed.
        """
        recorder = self._recorder
        kind: Kind = "flow" if isinstance(source, Flow) else "crew"
        own = (s for s in recorder.spans[first:] if (s.kind, s.key) == (kind, id(source)))
        default = type(source).__name__ if kind == "flow" else "crew"
        span = next(own, None) or recorder.add(
            kind, id(source), name=getattr(source, "name", None) or default, input=inputs
        )
        span.is_open = True
        recorder.close(span, "failed", error=f"{type(error).__name__}: {error}")

    def _watch_for_exit(self, call: InterceptedCall) -> OnEnd | None:
        """Catch a `sys.exit` in a flow, which asyncio shows `kickoff_async` as a cancellation."""
        flow, first = call.args[0], len(self._recorder.spans)

        def end(_: Any, error: BaseException | None) -> None:
            if isinstance(error, SystemExit):
                self._record_error(flow, first, error)

        return None if is_internal(flow) else end

    def _close_exited_flow(self, flow: Any, first: int) -> None:
        """End a flow normally after `sys.exit(0)` in a step, unless that cut a crew short."""
        still_open = [span for span in self._recorder.spans[first:] if span.is_open]
        if all(span.kind in ("flow", "step") for span in still_open):
            for span in reversed(still_open):
                self._recorder.close(span)
            self._kickoffs.last = (flow, None)

    def _give_inputs(self, source: Any, call: InterceptedCall) -> None:
        if isinstance(source, Agent):
            call.set(1, "messages", self._kickoffs.message(call.get(1, "messages")))
            return
        own = dict(call.get(1, "inputs") or {})
        ours = self._kickoffs.overlay(own)
        if isinstance(source, Flow):
            ours = state_from(source, ours, strict={})
            read = set(ours)
        elif source.before_kickoff_callbacks:  # A callback may read any of them.
            read = set(ours)
        else:
            read = {*own, *placeholders(source)} & ours.keys()
        if read:
            call.set(1, "inputs", {**own, **ours})
            self._kickoffs.used |= read

    def _check_inputs(self, crew: Any, inputs: Mapping[str, Any] | None) -> None:
        def check(final: Any) -> Any:
            crew.before_kickoff_callbacks.remove(check)
            try:
                require_placeholders(crew, final or {})
            except CannotStartCrew as error:
                self._kickoffs.abort(error)
            return final

        if crew.before_kickoff_callbacks:
            crew.before_kickoff_callbacks.append(check)
        # With no inputs at all, CrewAI leaves braces as they are, and scripts rely on that.
        elif inputs:
            require_placeholders(crew, inputs)
