"""Recognises the constructors and manifests of the other frameworks in a project's source."""

import ast
import itertools
from pathlib import Path

from evaluator.project.documents import read_document, table
from evaluator.project.entry_points import EntryPoint
from evaluator.project.frameworks import CONSTRUCTORS
from evaluator.project.source import SourceFile, SourceTree
from evaluator.project.syntax import calls, last_name
from evaluator.worker.libraries import is_project_import

_MANIFEST = "langgraph.json"
_NAMES = {name for known in CONSTRUCTORS for name in known.agents + known.teams}
_STARTS = (
    *("invoke", "ainvoke", "stream", "astream"),
    *("run", "run_sync", "run_stream", "run_streamed"),
)


def constructor_kind(module: SourceFile, call: ast.AST) -> str | None:
    """Return `agent` or `team` if this calls a framework's constructor, and None otherwise."""
    if not isinstance(call, ast.Call) or isinstance(call.func, ast.Call):
        return None
    package, _, name = module.origin(call.func).rpartition(".")
    if name not in _NAMES:
        return None
    starred = [star.removesuffix(".*") for star in module.imports if star.endswith(".*")]
    for known, origin in itertools.product(CONSTRUCTORS, [package] if package else starred):
        is_theirs = any(f"{origin}.".startswith(f"{each}.") for each in known.modules)
        if is_theirs and name in known.agents + known.teams:
            kind = "agent" if name in known.agents else "team"
            return None if is_project_import(module.source.top, module.path, origin, name) else kind
    return None


def starts_a_run(code: ast.AST) -> bool:
    return any(last_name(call) in _STARTS for call in calls(code))


def is_langgraph_manifest(file: Path) -> bool:
    """Return whether this is a `langgraph.json`, which lists several entry points by name."""
    return file.name == _MANIFEST


def manifest_graphs(source: SourceTree, manifest: Path) -> dict[str, EntryPoint | None]:
    """Return each graph of a `langgraph.json`, with the Python object that it points to."""
    graphs = table(read_document(manifest), "graphs")
    found = {}
    for name, graph in graphs.items():
        place, _, attribute = str(table(graph).get("path", graph)).rpartition(":")
        parts = Path(place).with_suffix("").parts if place.endswith(".py") else place.split(".")
        bases = (manifest.parent, manifest.parent / "src")
        file = next(filter(None, (source.file_of(base, tuple(parts)) for base in bases)), None)
        found[str(name)] = EntryPoint(file.resolve(), attribute) if file else None
    return found


def python_entry_point(source: SourceTree, entry: EntryPoint) -> EntryPoint | None:
    """Return the entry point in Python, looking it up in `langgraph.json` if necessary."""
    if not is_langgraph_manifest(entry.file):
        return entry if entry.file.suffix == ".py" else None
    graphs = manifest_graphs(source, entry.file)
    return graphs.get(entry.name or next(iter(graphs), ""))
