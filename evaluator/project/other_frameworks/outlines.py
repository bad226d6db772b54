"""Reads a graph, agent or team for its members, and for the facts that a first suite needs."""

import ast
from collections.abc import Iterator

from evaluator.project.entry_points import EntryPoint
from evaluator.project.other_frameworks.constructs import (
    constructor_kind,
    python_entry_point,
    starts_a_run,
)
from evaluator.project.other_frameworks.discovery import builder_statements, definitions_used_by
from evaluator.project.outline import EntryPointOutline
from evaluator.project.reachability import closure
from evaluator.project.source import SourceFile, SourceTree, TopLevelDefinition
from evaluator.project.syntax import Function, calls, dotted, keyword, last_name, parameters
from evaluator.project.values import ScopedNode
from evaluator.trace import Member


def modules_of(source: SourceTree, entry: EntryPoint) -> list[SourceFile]:
    python = python_entry_point(source, entry)
    return closure([source.module(python.file)] if python else [], lambda m: m.imported)


def members(source: SourceTree, entry: EntryPoint) -> Iterator[Member]:
    for module in modules_of(source, entry):
        for call in module.calls:
            if name := _agent_name(module, call):
                yield Member(kind="agent", name=name)
            if constructor_kind(module, call) == "agent":
                tools = getattr(keyword(call, "tools"), "elts", ())
                found = (module.lookup(dotted(tool)) for tool in tools)
                functions = (d for d in found if d and isinstance(d.node, Function))
                yield from (Member(kind="tool", name=d.name) for d in functions)


def outline(source: SourceTree, entry: EntryPoint) -> EntryPointOutline | None:
    """Describe an entry point, or return None if it uses none of these frameworks."""
    definitions = definitions_used_by(source, entry)
    code = [
        (d.module, c)
        for d in definitions
        for n in (d.node, *builder_statements(d))
        for c in calls(n)
    ]
    built = [
        (module, call) for module, call in dict.fromkeys(code) if constructor_kind(module, call)
    ]
    if not built:
        return None
    module, outer = next((pair for pair in built if constructor_kind(*pair) == "team"), built[0])
    is_graph = last_name(outer) == "StateGraph"
    starts = [name for _, call in code if (name := _first_node(call))]
    first = starts[0] if is_graph and starts else _agent_name(module, outer)
    return EntryPointOutline(
        inputs=dict.fromkeys(_parameters(definitions[0]) or [_question(module, outer)]),
        route=(first,) if first else (),
        delegates=len(built) > 1 or is_graph,
    )


def _agent_name(module: SourceFile, call: ast.Call) -> str | None:
    first = next(iter(call.args), None)
    if last_name(call) == "add_node" and first:
        return ScopedNode(module, module.tree, first).template() or _function_name(module, first)
    if constructor_kind(module, call) != "agent":
        return None
    name = keyword(call, "name") or (first if last_name(call).endswith("Agent") else None)
    return ScopedNode(module, module.tree, name).template() if name else None


def _function_name(module: SourceFile, node: ast.expr) -> str | None:
    """Return the name that a graph node takes from its function. A loop variable gives none."""
    own = {inner.name for inner in module.nodes if isinstance(inner, Function)}
    name = last_name(node)
    return name if dotted(node) and (name in own or module.lookup(dotted(node))) else None


def _first_node(call: ast.Call) -> str | None:
    match last_name(call), call.args:
        case "set_entry_point", [ast.Constant(value=str(name))]:
            return name
        case "add_edge", [start, ast.Constant(value=str(name))] if last_name(start) == "START":
            return name
    return None


def _parameters(definition: TopLevelDefinition) -> list[str]:
    """Return the required parameters, if the definition is a function that runs the system."""
    node = definition.node
    if not isinstance(node, Function) or not starts_a_run(node):
        return []
    return [argument.arg for argument, default in parameters(node) if default is None]


def _question(module: SourceFile, call: ast.Call) -> str:
    """Guess the input's name: `message`, or the first text field of a state with no `messages`."""
    schema = keyword(call, "input_schema") or next(iter(call.args), None)
    state = module.lookup(dotted(schema)) if schema and last_name(call) == "StateGraph" else None
    if not (state and isinstance(state.node, ast.ClassDef)):
        return "message"
    fields = {
        dotted(line.target): dotted(line.annotation)
        for line in state.node.body
        if isinstance(line, ast.AnnAssign)
    }
    if "messages" in fields or "MessagesState" in map(last_name, state.node.bases):
        return "message"
    return next((name for name in fields if fields[name] == "str"), next(iter(fields), "message"))
