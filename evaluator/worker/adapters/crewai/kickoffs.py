"""The outermost kickoffs that the user's code makes, and the inputs that they are given."""

import contextlib
import functools
import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from ...errors import Unrunnable
from ...kickoffs import Kickoffs
from .inputs import placeholders, require_placeholders, state_fields, state_from

Agent: Any = pkgutil.resolve_name("crewai:Agent")
Crew: Any = pkgutil.resolve_name("crewai:Crew")
Flow: Any = pkgutil.resolve_name("crewai.flow.flow:Flow")

# The other ways to start one (`kickoff_for_each`, a flow's `kickoff`) lead to these.
_METHODS = (
    (Crew, "kickoff"),
    (Crew, "akickoff"),
    (Flow, "kickoff_async"),
    (Agent, "kickoff"),
    (Agent, "kickoff_async"),
)
_inside = ContextVar("inside_a_kickoff", default=False)


class KickoffTaps:
    def __init__(self, kickoffs: Kickoffs) -> None:
        self._kickoffs = kickoffs

    def install(self) -> None:
        for kind, name in _METHODS:
            if method := getattr(kind, name, None):
                setattr(kind, name, self._watched(method))

    def _watched(self, method: Any) -> Any:
        signature = inspect.signature(method)

        @contextlib.contextmanager
        def watching(*args: Any, **kwargs: Any) -> Iterator[tuple[inspect.BoundArguments, bool]]:
            call = signature.bind(*args, **kwargs)
            outermost = not (_inside.get() or self._kickoffs.is_nested or _is_internal(args[0]))
            if outermost:
                self._begin(args[0], call.arguments)
            token = _inside.set(True)
            try:
                yield call, outermost
            finally:
                _inside.reset(token)

        def kickoff(*args: Any, **kwargs: Any) -> Any:
            with watching(*args, **kwargs) as (call, outermost):
                return self._end(args[0], method(*call.args, **call.kwargs), outermost)

        async def kickoff_async(*args: Any, **kwargs: Any) -> Any:
            with watching(*args, **kwargs) as (call, outermost):
                return self._end(args[0], await method(*call.args, **call.kwargs), outermost)

        wrapper = kickoff_async if inspect.iscoroutinefunction(method) else kickoff
        return functools.wraps(method)(wrapper)

    def _end(self, source: Any, returned: Any, outermost: bool) -> Any:
        if outermost:
            self._kickoffs.last = (source, returned)
        return returned

    def _begin(self, source: Any, arguments: dict[str, Any]) -> None:
        with self._kickoffs.beginning():
            if self._kickoffs.inputs:
                self._give_inputs(source, arguments)
            if isinstance(source, Crew) and not self._kickoffs.begun:
                self._check_inputs(source, arguments.get("inputs"))

    def _give_inputs(self, source: Any, arguments: dict[str, Any]) -> None:
        if isinstance(source, Agent):
            arguments["messages"] = self._kickoffs.message(arguments["messages"])
            return
        own = dict(arguments.get("inputs") or {})
        ours = self._kickoffs.overlay(own)
        if isinstance(source, Flow):
            ours = state_from(source, ours, strict={})
            read = bool(ours) or state_fields(source) is None
        else:
            wanted = {*own, *placeholders(source)}
            read = bool(source.before_kickoff_callbacks or wanted & ours.keys())
        if read:
            arguments["inputs"], self._kickoffs.used = {**own, **ours}, True

    def _check_inputs(self, crew: Any, inputs: Mapping[str, Any] | None) -> None:
        def check(final: Any) -> Any:
            crew.before_kickoff_callbacks.remove(check)
            try:
                require_placeholders(crew, final or {})
            except Unrunnable as error:
                self._kickoffs.abort(error)
            return final

        if crew.before_kickoff_callbacks:
            crew.before_kickoff_callbacks.append(check)
        elif inputs:  # With none at all, CrewAI leaves braces alone, and scripts rely on it.
            require_placeholders(crew, inputs)


def _is_internal(source: Any) -> bool:
    """CrewAI runs its own agents and memory as flows."""
    kind = type(source)
    return isinstance(source, Flow) and kind is not Flow and kind.__module__.startswith("crewai.")
