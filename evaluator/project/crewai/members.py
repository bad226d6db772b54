"""Lists the agents, tools and flow steps that an entry point's source declares."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from evaluator.project.crewai import declarative
from evaluator.project.crewai.constructs import crewai_name, flow_steps, inherits
from evaluator.project.documents import mappings, read_document, sequence, table
from evaluator.project.entry_points import DEFINITION_SUFFIXES, EntryPoint
from evaluator.project.reachability import closure
from evaluator.project.source import SourceFile, SourceTree, TopLevelDefinition
from evaluator.project.syntax import Function, assignments, keyword
from evaluator.project.values import ScopedNode
from evaluator.trace import Member

DEFAULT_MANAGER = "Crew Manager"
"""The role of the manager that CrewAI creates for a hierarchical crew that names none."""

_TOOL_LIBRARIES = re.compile(
    r"^(crewai_tools|composio|langchain\w*\.(tools|agent_toolkits))|(\b|_)mcp"
)
_REMOTE_TOOLS = ("mcps", "apps")
_DEFAULT_CONFIGS = ("config/agents.yaml", "config/tasks.yaml")


def members(source: SourceTree, entry: EntryPoint) -> Iterator[Member]:
    modules, documents = sources_of(source, entry)
    for module in modules:
        yield from _in_python(module)
    for document in documents:
        yield from _in_document(document)


def sources_of(source: SourceTree, entry: EntryPoint) -> tuple[list[SourceFile], list[Path]]:
    """Return the Python files, and the JSON or YAML files, that an entry point uses."""
    files = declarative.parts(entry.file)
    python = (source.module(file) for file in files if file.suffix == ".py")
    modules = closure(python, lambda module: module.imported)
    files += [part for m in modules for file in configs(m) for part in declarative.parts(file)]
    return modules, [file for file in dict.fromkeys(files) if file.suffix != ".py"]


def configs(module: SourceFile) -> list[Path]:
    """Return the JSON and YAML files that a file names, and those `@CrewBase` reads by default."""
    texts = (node.value for node in module.nodes if isinstance(node, ast.Constant))
    names = [t for t in texts if isinstance(t, str) and t.endswith(DEFINITION_SUFFIXES)]
    names = [name for name in names if name.isprintable() and len(name) < 200]
    folders = [module.path.parent / "config", *module.roots]
    files = [folder / name for name in names for folder in folders]
    files += [module.path.parent / name for name in _DEFAULT_CONFIGS]
    found = (file.resolve() for file in dict.fromkeys(files) if file.is_file())
    return [file for file in found if file.is_relative_to(module.source.top)]


def _in_python(module: SourceFile) -> Iterator[Member]:
    for call in module.calls:
        role = keyword(call, "role")
        is_agent = role and crewai_name(module, call) in ("Agent", "LiteAgent")
        if role and is_agent and (text := ScopedNode(module, module.tree, role).template()):
            yield Member(kind="agent", name=text.strip())
        if crewai_name(module, call) == "Crew" and _has_default_manager(call):
            yield Member(kind="agent", name=DEFAULT_MANAGER)
    for node in module.nodes:
        if isinstance(node, Function | ast.ClassDef):
            definition = TopLevelDefinition(module, node.name, node)
            yield from (Member(kind="step", name=step.name) for step in flow_steps(definition))
            if name := tool_name(definition):
                yield Member(kind="tool", name=name, aliases=(node.name,))
    for call in module.calls:
        if module.origin(call).startswith("crewai_tools.") and module.origin(call).endswith("Tool"):
            yield Member(kind="tool", name=crewai_name(module, call))


def _has_default_manager(crew: ast.Call) -> bool:
    process = keyword(crew, "process")
    is_hierarchical = process is not None and "hierarchical" in ast.unparse(process)
    return is_hierarchical and not keyword(crew, "manager_agent")


def has_unnamed_tools(source: SourceTree, entry: EntryPoint) -> bool:
    """Return whether some tools get their names from a library or an MCP server at run time."""
    modules, documents = sources_of(source, entry)
    origins = (origin for module in modules for origin in module.imports.values())
    return (
        any(map(_TOOL_LIBRARIES.search, origins))
        or any(keyword(call, key) for m in modules for call in m.calls for key in _REMOTE_TOOLS)
        or any(
            each.get(k)
            for d in documents
            for each in mappings(read_document(d))
            for k in _REMOTE_TOOLS
        )
    )


def tool_name(definition: TopLevelDefinition) -> str | None:
    """Return the name that the model sees for a `@tool` function or a `BaseTool` class."""
    module, node = definition.module, definition.node
    for mark in getattr(node, "decorator_list", ()):
        if module.origin(mark).rpartition(".")[2] == "tool":  # LangChain's and MCP's too.
            given = getattr(mark, "args", None)
            return (given and ScopedNode(module, node, given[0]).template()) or definition.name
    if isinstance(node, ast.ClassDef) and inherits(definition, "BaseTool"):
        value = dict(pair for line in node.body for pair in assignments(line)).get("name")
        if isinstance(value, ast.Call):
            value = keyword(value, "default") or next(iter(value.args), None)
        return (value and ScopedNode(module, node, value).template()) or definition.name
    return None


def _in_document(file: Path) -> Iterator[Member]:
    document = read_document(file)
    for mapping in mappings(document):
        if isinstance(role := mapping.get("role"), str) and "goal" in mapping:
            yield Member(kind="agent", name=role.strip())
            for tool in sequence(mapping.get("tools")):
                if isinstance(tool, str) and not tool.startswith("custom:"):
                    yield Member(kind="tool", name=tool)
    if document.get("process") == "hierarchical" and "manager_agent" not in document:
        yield Member(kind="agent", name=DEFAULT_MANAGER)
    if declarative.is_flow(document):
        yield from (Member(kind="step", name=str(name)) for name in table(document, "methods"))
