"""Every framework's discovery rules as one, so that nothing else here names a framework."""

import ast
from pathlib import Path

from evaluator.project import crewai, objects
from evaluator.project.crewai import declared
from evaluator.project.crewai.marks import crewai_name
from evaluator.project.crewai.surroundings import with_surroundings
from evaluator.project.entries import Entry
from evaluator.project.objects import listed, takes_a_name
from evaluator.project.outline import Outline
from evaluator.project.source import Module, Source, importers
from evaluator.trace import Member
from evaluator.worker.adapters import ADAPTERS
from evaluator.worker.libraries import imported

__all__ = [
    "TITLES",
    "discover",
    "listed",
    "members",
    "outline",
    "requirements",
    "suspects",
    "takes_a_name",
]

TITLES = tuple(adapter.title for adapter in reversed(ADAPTERS))

_REQUIREMENTS = {adapter.module: adapter.distribution for adapter in ADAPTERS} | {
    "crewai_tools": "crewai",
    "langgraph_supervisor": "langgraph-supervisor",
    "langgraph_swarm": "langgraph-swarm",
    "autogen_ext.models.openai": "autogen-ext[openai]",
    "autogen_ext.models.anthropic": "autogen-ext[anthropic]",
}


def discover(source: Source, files: list[Path]) -> list[Entry]:
    """In a mixed system, the way in is the part that starts the others."""
    python = [file for file in files if file.suffix == ".py"]
    has_crewai = imported(source.top, python, ["crewai"])
    crews = crewai.discover(source, files if has_crewai else sorted({*files} - {*python}))
    others = objects.discover(source, files)
    outer = _not_inside(source, crews, others)
    return outer + _not_inside(source, others, outer)


def _not_inside(source: Source, entries: list[Entry], hosts: list[Entry]) -> list[Entry]:
    parts = {part for host in hosts for part in objects.reached(source, host)}
    files = {part.module.path for part in parts}

    def is_inside(entry: Entry) -> bool:
        if not entry.name:  # Statements that only add a crew to a graph read as a script.
            return entry.file in files
        return not parts.isdisjoint(objects.reached(source, entry)[:1])

    return [entry for entry in entries if not (parts and is_inside(entry))]


def suspects(source: Source, files: list[Path]) -> list[Module]:
    """The files that import a framework, where an entry point should have been."""
    python = [file for file in files if file.suffix == ".py"]
    libraries = imported(source.top, python, [adapter.module for adapter in ADAPTERS])
    return importers(source, python, libraries)


def requirements(root: Path, files: list[Path]) -> set[str]:
    """The frameworks to install for a project that declares no dependencies."""
    python = [file for file in files if file.suffix == ".py"]
    needed = {_REQUIREMENTS[module] for module in imported(root, python, _REQUIREMENTS)}
    if any(file.suffix != ".py" for file in declared.definitions(files)):
        needed.add("crewai")
    return needed


def members(source: Source, entry: Entry) -> tuple[Member, ...]:
    python = objects.modules_of(source, entry) if takes_a_name(entry.file) else []
    in_crews = crewai.members(source, Entry(python[0].path) if python else entry)
    return tuple(dict.fromkeys([*in_crews, *objects.members(source, entry)]))


def outline(source: Source, entry: Entry, files: list[Path]) -> Outline:
    """A crew's reading is the closer one, so it stands unless a graph or a team is outermost."""
    found = objects.outline(source, entry)
    if found is None or _starts_a_crew(source, entry):
        return crewai.outline(source, entry, files)
    modules = objects.modules_of(source, entry)
    return with_surroundings(found, modules, [], list(members(source, entry)))


def _starts_a_crew(source: Source, entry: Entry) -> bool:
    own = objects.reached(source, entry)[0]
    return any(crewai_name(own.module, node) for node in ast.walk(own.node))
