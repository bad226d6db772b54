"""Finds the outermost graph, agent or team: the one that is not part of any other."""

import ast
from functools import cache
from pathlib import Path

from evaluator.project.entry_points import EntryPoint
from evaluator.project.frameworks import CONSTRUCTORS
from evaluator.project.other_frameworks.constructs import (
    constructor_kind,
    is_langgraph_manifest,
    manifest_graphs,
    python_entry_point,
    starts_a_run,
)
from evaluator.project.reachability import closure, leads_to, outermost
from evaluator.project.source import SourceFile, SourceTree, TopLevelDefinition, importers
from evaluator.project.syntax import (
    Function,
    assignments,
    calls,
    dotted,
    is_main_guard,
    last_name,
    walk,
)

_FINISHERS = ("compile", "with_config", "clone")


def discover(source: SourceTree, files: list[Path]) -> list[EntryPoint]:
    """Return the graphs in `langgraph.json`, or else the outermost objects in the source."""
    declared = [
        EntryPoint(f, name)
        for f in filter(is_langgraph_manifest, files)
        for name in manifest_graphs(source, f)
    ]
    if declared:  # The manifest names the entry points.
        return declared
    words = {module.partition(".")[0] for known in CONSTRUCTORS for module in known.modules}
    modules = importers(source, [file for file in files if file.suffix == ".py"], words)
    named = [d for module in modules for d in module.definitions.values() if d.name.isidentifier()]
    parts = cache(_parts)
    builds = leads_to(
        lambda d: any(constructor_kind(d.module, call) for call in calls(d.node)), parts
    )
    live = list(filter(builds, named))
    objects = outermost(list(filter(_is_object, live)), parts)
    functions = [d for d in live if isinstance(d.node, Function)]
    # Several objects that one function uses in turn are the parts of one system.
    callers = [
        d for d in outermost(functions + objects, parts) if set(closure([d], parts)) > set(objects)
    ]
    chosen = objects if len(objects) == 1 else callers or objects
    entries = (EntryPoint(d.module.path, "" if _runs_on_import(d) else d.name) for d in chosen)
    return list(dict.fromkeys(entries))


def _runs_on_import(definition: TopLevelDefinition) -> bool:
    """Return whether importing the file runs the object, as the frameworks' quickstarts do.

    Such a file can only be run as a script.
    """
    module = definition.module
    for statement in module.statements:
        deferred = any(isinstance(node, Function | ast.Lambda) for node in walk(statement))
        if deferred or is_main_guard(statement):
            continue
        used = module.uses(statement)
        called = isinstance(statement, ast.Expr) and module.lookup(last_name(statement.value))
        code = called.node if called and isinstance(called.node, Function) else statement
        if starts_a_run(code) and definition in closure(used, _parts):
            return True
    return False


def definitions_used_by(source: SourceTree, entry: EntryPoint) -> list[TopLevelDefinition]:
    """Return the entry point's definition, followed by everything that it is built from."""
    python = python_entry_point(source, entry)
    if not python:
        return []
    module = source.module(python.file)
    script = TopLevelDefinition(module, "", module.tree)
    start = module.lookup(python.name.partition(".")[0]) if python.name else script
    return closure([start], _parts) if start else []


def builder_statements(definition: TopLevelDefinition) -> list[ast.stmt]:
    """Return the statements that add to a builder, such as `builder.add_node(...)`."""
    return [
        statement
        for statement in definition.module.statements
        if isinstance(statement, ast.Expr | ast.For)
        and any(dotted(c.func).startswith(f"{definition.name}.add_") for c in calls(statement))
    ]


def _parts(definition: TopLevelDefinition) -> list[TopLevelDefinition]:
    code = (definition.node, *builder_statements(definition))
    return [part for node in code for part in definition.module.uses(node)]


def _is_object(definition: TopLevelDefinition, depth: int = 6) -> bool:
    """Return whether the definition is a graph, agent or team, or a function that returns one."""
    module, node = definition.module, definition.node
    if not isinstance(node, Function):
        return _makes(module, node, {}, depth)
    if any(constructor_kind(module, mark) for mark in node.decorator_list):
        return True
    own = dict(pair for inner in walk(node) for pair in assignments(inner))
    last = node.body[-1]
    return isinstance(last, ast.Return) and _makes(module, last.value, own, depth)


def _makes(module: SourceFile, node: ast.AST | None, own: dict[str, ast.expr], depth: int) -> bool:
    if node is None or not depth:
        return False
    if constructor_kind(module, node):
        return True
    match node:
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if (
            method in _FINISHERS or method.startswith(("add_", "set_"))
        ):
            return _makes(module, owner, own, depth - 1)
        case ast.Name(id=name) if name in own:
            return _makes(module, own[name], own, depth - 1)
    found = module.lookup(dotted(node.func if isinstance(node, ast.Call) else node))
    return found is not None and _is_object(found, depth - 1)
