"""Lets code that was written for a CrewAI before 0.100 run on 0.100.

An old form is accepted only if the release that the code was written for accepted it too. Otherwise
a crew that its own CrewAI refuses would pass. Of what 0.100 has added, only `LLM` is refused.
"""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from ....errors import CannotStartCrew
from ....importing import when_imported
from ....recorder import SpanRecorder
from ...base import major_minor
from . import langchain_objects

WRITTEN_FOR = "CREWGATE_WRITTEN_FOR_CREWAI"
"""The name of the environment variable that holds the suite's `sandbox.written_for_crewai`."""

# Each of these is the first release that no longer had the form.
OPTIONAL_EXPECTED_OUTPUT = (0, 19)
TEXT_RESULTS = (0, 41)
VERBOSE_LEVELS = (0, 51)
DELEGATION_BY_DEFAULT = LANGCHAIN_MODELS = (0, 60)
LANGCHAIN_TOOLS = (0, 79)
BASE_TOOL_IN_CREWAI_TOOLS = (0, 95)

_MODEL_FIELDS = ("llm", "manager_llm", "function_calling_llm", "planning_llm")
_LIBRARIES = ("crewai", "crewai_tools", __name__.partition(".")[0])


def accept_old_api(recorder: SpanRecorder, installed: str | None) -> None:
    """Accept the forms of the release that the suite names, if it names one."""
    if not (written_for := os.environ.get(WRITTEN_FOR)):
        return
    release = major_minor(written_for)
    recorder.note(
        f"The code was written for CrewAI {written_for} and ran on {installed}, whose prompts "
        "differ. The result says little about the release that the project ships with."
    )
    crewai: Any = importlib.import_module("crewai")
    for kind in (crewai.Agent, crewai.Task, crewai.Crew):
        _before_init(kind, functools.partial(_update_models_and_tools, release=release))
    if release < OPTIONAL_EXPECTED_OUTPUT:
        _before_init(crewai.Task, functools.partial(_default, name="expected_output", value=""))
    if release < DELEGATION_BY_DEFAULT:
        _before_init(crewai.Agent, functools.partial(_default, name="allow_delegation", value=True))
    if release < LANGCHAIN_MODELS:
        _refuse_llm_class(crewai.LLM, written_for)
    if release < VERBOSE_LEVELS:
        _before_init(crewai.Crew, _verbose_as_flag)
    if release < TEXT_RESULTS:
        _return_text(crewai.Crew)
        _add_old_output_names(pkgutil.resolve_name("crewai.tasks.task_output:TaskOutput"))
    if release < BASE_TOOL_IN_CREWAI_TOOLS:
        when_imported("crewai_tools", _export_base_tool)


def _before_init(kind: Any, update: Callable[[dict[str, Any]], None]) -> None:
    """Let `update` change the keyword arguments of each new instance."""
    init = kind.__init__

    @functools.wraps(init)
    def initialise(instance: Any, /, **fields: Any) -> None:
        update(fields)
        init(instance, **fields)

    kind.__init__ = initialise


def _update_models_and_tools(fields: dict[str, Any], release: tuple[int, ...]) -> None:
    if release < LANGCHAIN_MODELS:
        for name in fields.keys() & _MODEL_FIELDS:
            fields[name] = langchain_objects.as_crewai_model(fields[name])
    if release < LANGCHAIN_TOOLS and isinstance(fields.get("tools"), list):
        fields["tools"] = list(map(langchain_objects.as_crewai_tool, fields["tools"]))


def _default(fields: dict[str, Any], name: str, value: object) -> None:
    if name not in (fields.get("config") or {}):
        fields.setdefault(name, value)


def _verbose_as_flag(fields: dict[str, Any]) -> None:
    if isinstance(fields.get("verbose"), int):
        fields["verbose"] = bool(fields["verbose"])


def _is_called_by_a_library() -> bool:
    """Return whether the calling function was itself called by CrewAI or by crewgate."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


def _refuse_llm_class(llm_class: Any, written_for: str) -> None:
    """Stop the project's code from making a `crewai.LLM`, which replaced LangChain's models."""
    init = llm_class.__init__

    @functools.wraps(init)
    def initialise(*args: Any, **kwargs: Any) -> None:
        if not _is_called_by_a_library():
            raise CannotStartCrew(
                f"CrewAI {written_for} has no `LLM`, so this code cannot run on the release that "
                "`sandbox.written_for_crewai` names. Upgrade the project, and remove that line."
            )
        init(*args, **kwargs)

    llm_class.__init__ = initialise


def _return_text(crew_class: Any) -> None:
    """Make `kickoff` give the project's code the last task's text or model, as it used to."""
    init, kickoff, wants_every_output = crew_class.__init__, crew_class.kickoff, set()

    @functools.wraps(init)
    def initialise(crew: Any, /, *, full_output: bool = False, **fields: Any) -> None:
        init(crew, **fields)
        if full_output:
            wants_every_output.add(crew.id)

    @functools.wraps(kickoff)
    def returning_text(crew: Any, *args: Any, **kwargs: Any) -> Any:
        output = kickoff(crew, *args, **kwargs)
        if _is_called_by_a_library():
            return output
        if crew.id in wants_every_output:
            return {"final_output": _exported(output), "tasks_outputs": output.tasks_output}
        return _exported(output)

    crew_class.__init__, crew_class.kickoff = initialise, returning_text


def _exported(output: Any) -> Any:
    return output.pydantic or (output.json if output.json_dict else output.raw)


def _add_old_output_names(task_output: Any) -> None:
    task_output.raw_output = property(lambda output: output.raw)
    task_output.exported_output = property(_exported)
    task_output.result = _exported


def _export_base_tool(crewai_tools: Any) -> None:
    base_tool = importlib.import_module("crewai.tools.base_tool")
    sys.modules["crewai_tools.tools.base_tool"] = base_tool
    for name in ("BaseTool", "Tool", "tool"):
        setattr(crewai_tools, name, getattr(base_tool, name))
