"""The outermost kickoffs that the user's code makes, and the inputs that they are given."""

import contextlib
import functools
import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from ...aborts import Abort
from ...arguments import names
from ...errors import Unrunnable
from .inputs import MESSAGE, placeholders, require_placeholders, state_fields, state_from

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


class Kickoffs:
    def __init__(self, abort: Abort) -> None:
        self._abort = abort
        self._refusal: str | None = None
        self.reset()
        for kind, name in _METHODS:
            if method := getattr(kind, name, None):
                setattr(kind, name, self._watched(method))

    def reset(self) -> None:
        """Forget the last turn."""
        self.begun = False
        self.last: tuple[Any, Any] = (None, None)
        """The last crew, flow or agent to finish, and what it returned."""
        self._inputs: Mapping[str, Any] = {}
        self._replaced: dict[str, Any] = {}
        self._used = False

    @contextlib.contextmanager
    def refused(self, entry: str) -> Iterator[None]:
        """A module that runs its crew on import would run it twice, once with the wrong inputs."""
        place = entry.partition(":")[0]
        self._refusal = (
            f"Importing {place} kicks off a crew. Run it as a script, with no `:name` after the "
            'file in `crew`, or put the kickoff under `if __name__ == "__main__":`.'
        )
        try:
            yield
        finally:
            self._refusal = None

    def lay_over(self, inputs: Mapping[str, Any]) -> None:
        self._inputs = inputs

    def check_inputs_were_used(self) -> None:
        """Cases that differ only in inputs that nothing reads would all test the same thing."""
        if self._inputs and self.begun and not self._used:
            raise Unrunnable(
                f"Nothing read {names(self._inputs)} from the case's `inputs`: no parameter, "
                "kickoff input or {placeholder} has such a name. Check the spelling, or use "
                "`args`, `answers` or `files`."
            )

    def _watched(self, method: Any) -> Any:
        signature = inspect.signature(method)

        @contextlib.contextmanager
        def watching(*args: Any, **kwargs: Any) -> Iterator[tuple[inspect.BoundArguments, bool]]:
            call = signature.bind(*args, **kwargs)
            outermost = not _inside.get() and not _is_internal(args[0])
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
            self.last = (source, returned)
        return returned

    def _begin(self, source: Any, arguments: dict[str, Any]) -> None:
        try:
            if self._refusal:
                raise Unrunnable(self._refusal)
            if self._inputs:
                self._give_inputs(source, arguments)
            if isinstance(source, Crew) and not self.begun:
                self._check_inputs(source, arguments.get("inputs"))
        except Unrunnable as error:
            self._abort(error)
        self.begun = True

    def _give_inputs(self, source: Any, arguments: dict[str, Any]) -> None:
        if isinstance(source, Agent):
            if MESSAGE in self._inputs and not self.begun:
                arguments["messages"], self._used = self._inputs[MESSAGE], True
            return
        own = dict(arguments.get("inputs") or {})
        # A later kickoff keeps a value that differs from the first: it came from a crew's work.
        ours = {
            name: value
            for name, value in self._inputs.items()
            if name not in own or self._replaced.setdefault(name, own[name]) == own[name]
        }
        if isinstance(source, Flow):
            ours = state_from(source, ours, strict={})
            read = bool(ours) or state_fields(source) is None
        else:
            wanted = {*own, *placeholders(source)}
            read = bool(source.before_kickoff_callbacks or wanted & ours.keys())
        if read:
            arguments["inputs"], self._used = {**own, **ours}, True

    def _check_inputs(self, crew: Any, inputs: Mapping[str, Any] | None) -> None:
        def check(final: Any) -> Any:
            crew.before_kickoff_callbacks.remove(check)
            try:
                require_placeholders(crew, final or {})
            except Unrunnable as error:
                self._abort(error)
            return final

        if crew.before_kickoff_callbacks:
            crew.before_kickoff_callbacks.append(check)
        elif inputs:  # With none at all, CrewAI leaves braces alone, and scripts rely on it.
            require_placeholders(crew, inputs)


def _is_internal(source: Any) -> bool:
    """CrewAI runs its own agents and memory as flows."""
    kind = type(source)
    return isinstance(source, Flow) and kind is not Flow and kind.__module__.startswith("crewai.")
