"""The two readers, `crewai` and `objects`, as one. A project may need both."""

from collections.abc import Sequence
from pathlib import Path

from evaluator.project import crewai, objects
from evaluator.project.crewai.marks import crewai_name
from evaluator.project.entries import Entry
from evaluator.project.frameworks import CREWAI, FRAMEWORKS
from evaluator.project.objects import listed, takes_a_name
from evaluator.project.outline import Outline
from evaluator.project.source import Module, Source, importers
from evaluator.project.surroundings import with_surroundings
from evaluator.project.syntax import walk
from evaluator.trace import Member
from evaluator.worker.libraries import imported_libraries

__all__ = ["discover", "listed", "members", "outline", "suspects", "takes_a_name"]


def discover(source: Source, files: list[Path]) -> list[Entry]:
    """In a mixed system, the way in is the part that starts the others."""
    python = [file for file in files if file.suffix == ".py"]
    has_crewai = imported_libraries(source.top, python, [CREWAI.adapter.module])
    crews = crewai.discover(source, files if has_crewai else sorted({*files} - {*python}))
    others = objects.discover(source, files)
    outer = _not_inside(source, crews, others)
    return outer + _not_inside(source, others, outer)


def _not_inside(source: Source, entries: list[Entry], hosts: list[Entry]) -> list[Entry]:
    if not entries:
        return []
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
    libraries = imported_libraries(source.top, python, [each.adapter.module for each in FRAMEWORKS])
    return importers(source, python, libraries)


def members(source: Source, entry: Entry) -> tuple[Member, ...]:
    python = objects.modules_of(source, entry) if takes_a_name(entry.file) else []
    in_crews = crewai.members(source, Entry(python[0].path) if python else entry)
    return tuple(dict.fromkeys([*in_crews, *objects.members(source, entry)]))


def outline(source: Source, entry: Entry, files: list[Path], known: Sequence[Member]) -> Outline:
    """A crew's reading is the closer one, so it stands unless a graph or a team is outermost."""
    found = objects.outline(source, entry)
    if found is None or _starts_a_crew(source, entry):
        return crewai.outline(source, entry, files, known)
    modules = objects.modules_of(source, entry)
    return with_surroundings(found, modules, [], known)


def _starts_a_crew(source: Source, entry: Entry) -> bool:
    own = objects.reached(source, entry)[0]
    return any(crewai_name(own.module, node) for node in walk(own.node))
