"""Intercepts the kickoffs that the user's code makes, to give them the case's inputs."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from ...errors import CannotStartCrew
from ...interception import InterceptedCall, OnEnd, intercept
from ..base import Instrumentation
from . import legacy
from .inputs import placeholders, require_placeholders, state_fields, state_from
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
        if legacy.agents_can_kick_off():
            intercept(self._recorder, Agent, "kickoff", self._kickoff)
            intercept(self._recorder, Agent, "kickoff_async", self._kickoff)

    def _kickoff(self, call: InterceptedCall) -> OnEnd | None:
        source, kickoffs = call.args[0], self._kickoffs
        if _inside.get() or kickoffs.is_nested or is_internal(source):
            return None
        with kickoffs.beginning():
            if kickoffs.inputs:
                self._give_inputs(source, call)
            if isinstance(source, Crew) and not kickoffs.begun:
                self._check_inputs(source, call.get(1, "inputs"))
        _inside.set(True)

        def end(returned: Any, error: BaseException | None) -> None:
            _inside.set(False)
            if not error:
                kickoffs.last = (source, returned)

        return end

    def _give_inputs(self, source: Any, call: InterceptedCall) -> None:
        if isinstance(source, Agent):
            call.set(1, "messages", self._kickoffs.message(call.get(1, "messages")))
            return
        own = dict(call.get(1, "inputs") or {})
        ours = self._kickoffs.overlay(own)
        if isinstance(source, Flow):
            ours = state_from(source, ours, strict={})
            read = bool(ours) or state_fields(source) is None
        else:
            wanted = {*own, *placeholders(source)}
            read = bool(source.before_kickoff_callbacks or wanted & ours.keys())
        if read:
            call.set(1, "inputs", {**own, **ours})
            self._kickoffs.used = True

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
