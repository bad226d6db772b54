"""How each of these frameworks shows in source code."""

import ast
import itertools
from pathlib import Path

from evaluator.project.documents import read_document, table
from evaluator.project.entry_points import EntryPoint
from evaluator.project.frameworks import CONSTRUCTORS
from evaluator.project.source import Module, Source
from evaluator.project.syntax import calls, last_name
from evaluator.worker.libraries import is_project_import

_MANIFEST = "langgraph.json"
_NAMES = {name for known in CONSTRUCTORS for name in known.agents + known.teams}
_STARTS = (
    *("invoke", "ainvoke", "stream", "astream"),
    *("run", "run_sync", "run_stream", "run_streamed"),
)


def constructor_kind(module: Module, call: ast.AST) -> str | None:
    """`agent` or `team`, if this is a call of a framework's own constructor."""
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
    """Whether this is a definition that lists several entry points."""
    return file.name == _MANIFEST


def manifest_graphs(source: Source, manifest: Path) -> dict[str, EntryPoint | None]:
    """Each graph of a `langgraph.json`, with the Python that it stands for."""
    graphs = table(read_document(manifest), "graphs")
    found = {}
    for name, graph in graphs.items():
        place, _, attribute = str(table(graph).get("path", graph)).rpartition(":")
        parts = Path(place).with_suffix("").parts if place.endswith(".py") else place.split(".")
        bases = (manifest.parent, manifest.parent / "src")
        file = next(filter(None, (source.file_of(base, tuple(parts)) for base in bases)), None)
        found[str(name)] = EntryPoint(file.resolve(), attribute) if file else None
    return found


def python_entry_point(source: Source, entry: EntryPoint) -> EntryPoint | None:
    if not is_langgraph_manifest(entry.file):
        return entry if entry.file.suffix == ".py" else None
    graphs = manifest_graphs(source, entry.file)
    return graphs.get(entry.name or next(iter(graphs), ""))
