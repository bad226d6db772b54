"""Combines the reader for CrewAI with the reader for other frameworks, as projects mix them."""

from collections.abc import Sequence
from pathlib import Path

from evaluator.project import crewai, other_frameworks
from evaluator.project.crewai.constructs import crewai_name
from evaluator.project.entry_points import EntryPoint
from evaluator.project.frameworks import CREWAI, FRAMEWORKS
from evaluator.project.models_and_variables import with_models_and_variables
from evaluator.project.other_frameworks import is_langgraph_manifest, manifest_graphs
from evaluator.project.outline import EntryPointOutline
from evaluator.project.source import SourceFile, SourceTree, importers
from evaluator.project.syntax import walk
from evaluator.trace import Member
from evaluator.worker.libraries import imported_libraries

__all__ = [
    "discover",
    "files_using_a_framework",
    "is_langgraph_manifest",
    "manifest_graphs",
    "members",
    "outline",
]


def discover(source: SourceTree, files: list[Path]) -> list[EntryPoint]:
    """Return the entry points in these files. One that another one starts is left out."""
    python = [file for file in files if file.suffix == ".py"]
    has_crewai = imported_libraries(source.top, python, [CREWAI.adapter.module])
    crews = crewai.discover(source, files if has_crewai else sorted({*files} - {*python}))
    others = other_frameworks.discover(source, files)
    outer = _not_inside(source, crews, others)
    return outer + _not_inside(source, others, outer)


def _not_inside(
    source: SourceTree, entries: list[EntryPoint], hosts: list[EntryPoint]
) -> list[EntryPoint]:
    if not entries:
        return []
    parts = {part for host in hosts for part in other_frameworks.definitions_used_by(source, host)}
    files = {part.module.path for part in parts}

    def is_inside(entry: EntryPoint) -> bool:
        if not entry.name:  # A file that only adds a crew to a graph looks like a script.
            return entry.file in files
        return not parts.isdisjoint(other_frameworks.definitions_used_by(source, entry)[:1])

    return [entry for entry in entries if not (parts and is_inside(entry))]


def files_using_a_framework(source: SourceTree, files: list[Path]) -> list[SourceFile]:
    """Return the files that import a framework, to explain why no entry point was found."""
    python = [file for file in files if file.suffix == ".py"]
    libraries = imported_libraries(source.top, python, [each.adapter.module for each in FRAMEWORKS])
    return importers(source, python, libraries)


def members(source: SourceTree, entry: EntryPoint) -> tuple[Member, ...]:
    """Return the agents, tools and flow steps that the entry point's source declares."""
    python = other_frameworks.modules_of(source, entry) if is_langgraph_manifest(entry.file) else []
    in_crews = crewai.members(source, EntryPoint(python[0].path) if python else entry)
    return tuple(dict.fromkeys([*in_crews, *other_frameworks.members(source, entry)]))


def outline(
    source: SourceTree, entry: EntryPoint, files: list[Path], known: Sequence[Member]
) -> EntryPointOutline:
    """Describe the entry point with the CrewAI reader, which gives more detail, unless another
    framework's graph or team is the outermost part.
    """
    found = other_frameworks.outline(source, entry)
    if found is None or _starts_a_crew(source, entry):
        return crewai.outline(source, entry, files, known)
    modules = other_frameworks.modules_of(source, entry)
    return with_models_and_variables(found, modules, [], known)


def _starts_a_crew(source: SourceTree, entry: EntryPoint) -> bool:
    own = other_frameworks.definitions_used_by(source, entry)[0]
    return any(crewai_name(own.module, node) for node in walk(own.node))
