"""Prepares CrewAI's crews, flows and agents to be started as a suite's entry point."""

import inspect
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...answer import EntryResult, LoadedEntry, output_text, run_to_completion
from ...arguments import CaseInputs, message_from
from ...errors import CannotStartCrew
from ...kickoffs import KickoffTracker
from ..base import EntryLoader
from . import legacy
from .inputs import require_placeholders, state_from, state_of
from .kickoffs import Agent, Crew, Flow


class CrewAILoader(EntryLoader):
    """Starts a CrewAI crew, flow or agent with a case's inputs, and reads its answer."""

    factories = ("Crew", "Agent")

    def __init__(self, kickoffs: KickoffTracker) -> None:
        self._kickoffs = kickoffs

    def load_object(self, thing: Any, inputs: CaseInputs) -> LoadedEntry | None:
        """Prepare a crew, flow, agent or `@CrewBase` instance. Return None for anything else."""
        if getattr(thing, "is_crew_class", False) is True:
            thing = inputs.bind(_crew_method(thing))()
        if isinstance(thing, Crew):
            # The crew's callbacks may add inputs, so in that case they are checked later.
            if not thing.before_kickoff_callbacks:
                require_placeholders(thing, inputs.all)
            return self._ready(lambda: thing.kickoff(inputs=inputs.all), members_known=True)
        if isinstance(thing, Flow):
            state = state_from(thing, inputs.all, strict=inputs.left)
            return self._ready(lambda: self._run_flow(thing, state), members_known=False)
        if isinstance(thing, Agent):
            if not legacy.agents_can_kick_off():
                raise CannotStartCrew(
                    "Before CrewAI 0.114, an agent cannot run by itself. Point `crew` at a crew "
                    "that has this agent."
                )
            message = message_from(inputs.left)
            return self._ready(lambda: thing.kickoff(message), members_known=True)
        return None

    def _run_flow(self, flow: Any, state: dict[str, Any]) -> Any:
        try:
            return flow.kickoff(inputs=state)
        except SystemExit:
            # The kickoff counts as finished if one of the flow's steps chose to exit normally.
            if self._kickoffs.last[0] is not flow:
                raise
            return None

    def _ready(self, kickoff: Callable[[], Any], *, members_known: bool) -> LoadedEntry:
        def start() -> EntryResult:
            value = run_to_completion(kickoff())
            return self.answer(value) or EntryResult(output_text(value), value)

        return LoadedEntry(start=start, members_known=members_known)

    def load_definition(self, file: Path, name: str, inputs: CaseInputs) -> LoadedEntry:
        """Prepare a crew, flow or agent that is declared in JSON or YAML."""
        try:
            load_crew = pkgutil.resolve_name("crewai.project.crew_loader:load_crew")
            load_agent = pkgutil.resolve_name("crewai.project.json_loader:load_agent")
        except ImportError:
            raise CannotStartCrew(
                f"The project's CrewAI is too old to load {file.name}. Upgrade it, or point "
                "`crew` at Python code."
            ) from None
        if "crewai.flow/" in file.read_text(encoding="utf-8"):
            thing = Flow.from_declaration(path=file)
        elif file.stem == "agent":
            thing = load_agent(file, project_root=Path.cwd())
        else:
            thing, defaults = load_crew(file)
            inputs = CaseInputs({**defaults, **inputs.all})
        loaded = self.load_object(thing, inputs)
        assert loaded
        return loaded

    def answer(self, value: Any) -> EntryResult | None:
        source, returned = self._kickoffs.last
        if isinstance(source, Flow) and value is returned:
            return EntryResult(output_text(value), state_of(source))
        if _is_output(value):
            return EntryResult(value.raw, value.pydantic or getattr(value, "json_dict", None))
        return None

    def is_kickoff(self, function: Any) -> bool:
        owner = getattr(function, "__self__", None)
        return isinstance(owner, Crew | Flow | Agent) and "kickoff" in function.__name__


def _is_output(value: Any) -> bool:
    return hasattr(value, "raw") and hasattr(value, "pydantic")


def _crew_method(instance: Any) -> Any:
    """Return the method of a `@CrewBase` instance that builds its crew."""
    if hasattr(instance, "crew"):
        return instance.crew
    marked = [
        name
        for kind in type(instance).__mro__
        for name, member in vars(kind).items()
        if "@crew\n" in _source(member)
    ]
    if len(marked) == 1:
        return getattr(instance, marked[0])
    name = type(instance).__name__
    raise CannotStartCrew(
        f"`{name}` has no method `crew`. Name the one to call, as `{name}.METHOD`."
    )


def _source(member: Any) -> str:
    try:
        return inspect.getsource(inspect.unwrap(member))
    except (OSError, TypeError):
        return ""
