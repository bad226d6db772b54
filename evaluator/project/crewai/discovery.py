"""The entry points of a CrewAI project.

Definitions that lead to a crew form a graph, whose outermost nodes are the ways in. One that only
launches another, such as the scaffold's `run()`, gives way to it: the case then supplies the
inputs that the launcher hard-codes or asks for.
"""

from pathlib import Path

from evaluator.project.crewai import declarative
from evaluator.project.crewai.constructs import constructor_calls
from evaluator.project.crewai.graph import UsageGraph
from evaluator.project.documents import read_document, table
from evaluator.project.entry_points import EntryPoint
from evaluator.project.source import Module, Source, TopLevelDefinition, importers

_RUN_SCRIPTS = ("kickoff", "run_crew")  # What `crewai run` calls.


def discover(source: Source, files: list[Path]) -> list[EntryPoint]:
    definitions = declarative.definitions(files)
    entries = [EntryPoint(file) for file in definitions if file.suffix != ".py"]
    parts = {part for entry in entries for part in declarative.parts(entry.file)}
    modules = files_using_crewai(source, [file for file in files if file not in parts])
    graph = UsageGraph(modules)
    roots = graph.roots()
    for manifest in (file for file in files if file.name == "pyproject.toml"):
        chosen = [found for found in _run_script(source, manifest) if graph.leads_to_crew(found)]
        if chosen or "definition" in table(read_document(manifest), "tool", "crewai"):
            # The project has said how it runs. Projects nested inside it have their own say.
            roots = chosen + [root for root in roots if not _belongs(root, manifest)]
    return entries + graph.entries(roots) or _lone_agents(modules)


def files_using_crewai(source: Source, files: list[Path]) -> list[Module]:
    return importers(source, files, ["crewai"])


def _run_script(source: Source, manifest: Path) -> list[TopLevelDefinition]:
    document = read_document(manifest)
    scripts = {
        **table(document, "tool", "poetry", "scripts"),
        **table(document, "project", "scripts"),
    }
    for script in _RUN_SCRIPTS:
        module, _, name = str(scripts.get(script, "")).partition(":")
        for base in (manifest.parent / "src", manifest.parent):
            file = source.file_of(base, tuple(module.split("."))) if name else None
            if file and (found := source.module(file).lookup(name)):
                return [found]
    return []


def _belongs(definition: TopLevelDefinition, manifest: Path) -> bool:
    manifests = (folder / manifest.name for folder in definition.module.path.parents)
    return next((file for file in manifests if file.is_file()), None) == manifest


def _lone_agents(modules: list[Module]) -> list[EntryPoint]:
    return [
        EntryPoint(module.path, name)
        for module in modules
        for name, definition in module.definitions.items()
        if definition.node in constructor_calls(module, definition.node, "Agent")
    ]
