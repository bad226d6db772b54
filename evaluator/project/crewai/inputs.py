"""Finds the inputs that an entry point takes, with example values from the project's own code."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evaluator.project.crewai.constructs import KICKOFFS
from evaluator.project.source import SourceFile, TopLevelDefinition, bases, lineage
from evaluator.project.syntax import (
    Function,
    calls,
    dotted,
    field_default,
    keyword,
    last_name,
    parameter_names,
    parameters,
    walk,
)
from evaluator.project.values import ScopedNode
from evaluator.project.web_apps import example_value

_EXAMPLE_BY_TYPE = {"int": 1, "float": 1.0, "bool": False, "list": [], "dict": {}}


@dataclass(frozen=True, kw_only=True)
class ModelField:
    """One field of a pydantic model or dataclass in the user's source."""

    example: Any
    required: bool
    is_text: bool


def kickoff_inputs(code: ScopedNode) -> dict[str, Any]:
    """Return the inputs that this code passes to its kickoffs, with None for computed values.

    If several kickoffs pass the same input, the first known value is used.
    """
    found: dict[str, Any] = {}
    for call in calls(code.node) if KICKOFFS & code.module.called else ():
        given = keyword(call, "inputs") or next(iter(call.args), None)
        if last_name(call) in KICKOFFS and given:
            for name, value in code.at(given).items().items():
                found[name] = _first(found.get(name), example_value(value))
    return found


def _examples(users: list[ScopedNode]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for user in users:
        found |= {
            name: value for name, value in kickoff_inputs(user).items() if not found.get(name)
        }
    return found


def crew_inputs(
    seen: Iterable[str], reached: list[ScopedNode], users: list[ScopedNode]
) -> dict[str, Any]:
    """Return a crew's inputs with examples.

    They are the placeholders in `seen`, and any input that a caller passes and that appears as a
    placeholder anywhere in the code that is reached. That covers tasks that are built too
    indirectly to follow.
    """
    examples = _examples(users)
    text = " ".join(ast.unparse(code.node) for code in reached)
    names = [*seen, *(name for name in examples if f"{{{name}}}" in text)]
    return {name: examples.get(name) for name in _with_callbacks(names, reached)}


def scopes(modules: list[SourceFile]) -> Iterator[ScopedNode]:
    """Yield each top-level function and class of these files, and each file as a whole."""
    for module in modules:
        for node in (*module.statements, module.tree):
            if isinstance(node, Function | ast.ClassDef | ast.Module):
                yield ScopedNode(module, node, node)


def arguments_of(
    module: SourceFile, function: Function, name: str, users: list[ScopedNode]
) -> dict[str, Any]:
    """Return the parameters that a case should supply to a function, with examples.

    The examples come from the places where `users` call the function as `name`.
    """
    passed: dict[str, Any] = {}
    for code in (user for user in users if name in user.module.called):
        named = (call for call in calls(code.node) if last_name(call) == name)
        for call in (call for call in named if not _calls_other_class(code.at(call), function)):
            values = dict(zip(parameter_names(function), call.args, strict=False))
            values |= {word.arg: word.value for word in call.keywords if word.arg}
            for parameter, value in values.items():
                passed[parameter] = _first(passed.get(parameter), example_value(code.at(value)))
    found: dict[str, Any] = {}
    for argument, default in parameters(function):
        model = module.lookup(dotted(argument.annotation)) if argument.annotation else None
        usual = ScopedNode(module, function, default).literal() if default else None
        if model and not default and fields(model):
            found |= required_fields(model)
        elif not default or (usual and isinstance(usual, str)) or passed.get(argument.arg):
            found[argument.arg] = _first(
                passed.get(argument.arg), usual or None, _example_for_type(argument.annotation)
            )
    return found


def _calls_other_class(call: ScopedNode, function: Function) -> bool:
    """Return whether the call is to another class's method of the same name, such as `run`."""
    if not (isinstance(call.node, ast.Call) and isinstance(call.node.func, ast.Attribute)):
        return False
    receiver = call.at(call.node.func.value).follow()
    made_by = receiver.node.func if isinstance(receiver.node, ast.Call) else receiver.node
    owner = receiver.module.lookup(dotted(made_by)) if dotted(made_by) else None
    if not (owner and isinstance(owner.node, ast.ClassDef)):
        return False
    return not any(function in getattr(kind.node, "body", ()) for kind in lineage(owner))


def _first(*values: Any) -> Any:
    """Return the first value that is not None. `False` and `0` count as values."""
    return next((value for value in values if value is not None), None)


def fields(model: TopLevelDefinition) -> dict[str, ModelField]:
    """Return the fields of a pydantic model or a dataclass, including inherited ones."""
    found = {}
    for owner in reversed(lineage(model)):
        for line in getattr(owner.node, "body", ()):
            if isinstance(line, ast.AnnAssign):
                default = field_default(line)
                usual = ScopedNode(owner.module, owner.node, default).literal() if default else None
                found[dotted(line.target)] = ModelField(
                    example=usual or _example_for_type(line.annotation),
                    required=default is None,
                    is_text=ast.unparse(line.annotation) in ("str", "str | None", "Optional[str]"),
                )
    return found


def required_fields(model: TopLevelDefinition) -> dict[str, Any]:
    return {name: field.example for name, field in fields(model).items() if field.required}


def _example_for_type(annotation: ast.expr | None) -> Any:
    outer = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    return _EXAMPLE_BY_TYPE.get(last_name(outer).lower()) if outer else None


def state_inputs(flow: TopLevelDefinition, users: list[ScopedNode]) -> dict[str, Any]:
    """Return the fields of a flow's state that its caller supplies, with examples."""
    examples = _examples(users)
    read, written = _state_access(flow)
    parents = (base for owner in lineage(flow) for base in bases(owner))
    named = (flow.module.lookup(dotted(b.slice)) for b in parents if isinstance(b, ast.Subscript))
    model = next(filter(None, named), None)
    if model is None:
        return {name: examples.get(name) for name in read if name not in {*written, "id"}}
    launchers = (
        user for user in users if user.node is not flow.node and user.node is not user.module.tree
    )
    passed = {name for user in launchers for name in kickoff_inputs(user)}
    return {
        name: examples.get(name) or field.example
        for name, field in fields(model).items()
        if field.required
        or name in passed
        or (
            field.is_text
            and name in read
            and name != "id"
            and (field.example or name not in written)
        )
    }


def _state_access(flow: TopLevelDefinition) -> tuple[list[str], list[str]]:
    read: list[str] = []
    written: list[str] = []
    for node in (node for owner in lineage(flow) for node in walk(owner.node)):
        match node:
            case ast.Call(func=getter, args=[ast.Constant(value=str() as name), *_]):
                if dotted(getter) == "self.state.get":
                    read.append(name)
            case (
                ast.Attribute(value=state, attr=name, ctx=use)
                | ast.Subscript(value=state, slice=ast.Constant(value=str() as name), ctx=use)
            ) if dotted(state) == "self.state" and not hasattr(dict, name):
                (read if isinstance(use, ast.Load) else written).append(name)
    return read, written


def _with_callbacks(names: Iterable[str], reached: list[ScopedNode]) -> list[str]:
    """Add the inputs that code such as `@before_kickoff` reads, and drop those that it sets."""
    uses = [
        (node.slice.value, isinstance(node.ctx, ast.Store))
        for code in reached
        for node in walk(code.node)
        if isinstance(node, ast.Subscript)
        and isinstance(node.slice, ast.Constant)
        and isinstance(node.slice.value, str)
        and dotted(node.value) == "inputs"
    ]
    read = [name for name, is_stored in uses if not is_stored]
    return [name for name in names if (name, True) not in uses] + read
