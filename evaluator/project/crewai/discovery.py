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
from evaluator.project.crewai.members import configs
from evaluator.project.documents import read_document, table
from evaluator.project.entry_points import EntryPoint
from evaluator.project.reachability import outermost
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
    in_python = graph.entries(roots)
    return _outermost_files(source, entries + in_python) or _lone_agents(modules)


def _outermost_files(source: SourceTree, entries: list[EntryPoint]) -> list[EntryPoint]:
    """Leave out each candidate whose file another candidate imports or loads."""
    if len(entries) < 2:
        return entries

    def used(file: Path) -> list[Path]:
        if file.suffix != ".py":
            return []
        module = source.module(file)
        return [*(each.path for each in module.imported), *configs(module)]

    files = outermost([entry.file for entry in entries], used)
    return [entry for entry in entries if entry.file in files]


def files_using_crewai(source: SourceTree, files: list[Path]) -> list[SourceFile]:
    return importers(source, files, ["crewai"])


def _run_script(source: SourceTree, manifest: Path) -> list[TopLevelDefinition]:
    document = read_document(manifest)
    scripts = {
        **table(document, "tool", "poetry", "scripts"),
        **table(document, "project", "scripts"),
    }
    # Before `run_crew`, CrewAI's template gave the script the name of the project.
    described = table(document, "tool", "poetry") | table(document, "project")
    own_name = str(described.get("name"))
    template = [own_name] if str(scripts.get(own_name)).endswith(".main:run") else []
    for script in (*_RUN_SCRIPTS, *template):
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
