"""Finds the entry points of a CrewAI project.

The definitions that lead to a crew form a graph, and its outermost nodes are the candidates. A
candidate that only launches another one, such as the `run()` that `crewai create` writes, is
replaced by what it launches. The case then supplies the inputs that the launcher would hard-code or
ask for.
"""

from pathlib import Path

from evaluator.project.crewai import declarative
from evaluator.project.crewai.constructs import constructor_calls
from evaluator.project.crewai.graph import UsageGraph
from evaluator.project.documents import read_document, table
from evaluator.project.entry_points import EntryPoint
from evaluator.project.source import SourceFile, SourceTree, TopLevelDefinition, importers

_RUN_SCRIPTS = ("kickoff", "run_crew")  # What `crewai run` calls.


def discover(source: SourceTree, files: list[Path]) -> list[EntryPoint]:
    """Return every way to start a crew, a flow or a lone agent in these files."""
    definitions = declarative.definitions(files)
    entries = [EntryPoint(file) for file in definitions if file.suffix != ".py"]
    parts = {part for entry in entries for part in declarative.parts(entry.file)}
    modules = files_using_crewai(source, [file for file in files if file not in parts])
    graph = UsageGraph(modules)
    roots = graph.roots()
    for manifest in (file for file in files if file.name == "pyproject.toml"):
        chosen = [found for found in _run_script(source, manifest) if graph.leads_to_crew(found)]
        if chosen or "definition" in table(read_document(manifest), "tool", "crewai"):
            # This pyproject.toml names the entry point, except for projects nested inside it.
            roots = chosen + [root for root in roots if not _belongs(root, manifest)]
    return entries + graph.entries(roots) or _lone_agents(modules)


def files_using_crewai(source: SourceTree, files: list[Path]) -> list[SourceFile]:
    return importers(source, files, ["crewai"])


def _run_script(source: SourceTree, manifest: Path) -> list[TopLevelDefinition]:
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


def _lone_agents(modules: list[SourceFile]) -> list[EntryPoint]:
    return [
        EntryPoint(module.path, name)
        for module in modules
        for name, definition in module.definitions.items()
        if definition.node in constructor_calls(module, definition.node, "Agent")
    ]
