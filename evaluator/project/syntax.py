"""Small helpers for inspecting Python syntax trees."""

import ast

Function = ast.FunctionDef | ast.AsyncFunctionDef


def walk(node: ast.AST) -> list[ast.AST]:
    """Return the nodes that `ast.walk` would, except `ctx` markers.

    Most of the time spent reading a project is spent here, so this avoids generators.
    """
    found = [node]
    for parent in found:
        for field in parent._fields:
            child = getattr(parent, field, None)
            if isinstance(child, list):
                found += [item for item in child if isinstance(item, ast.AST)]
            elif isinstance(child, ast.AST) and field != "ctx":
                found.append(child)
    return found


def dotted(node: ast.AST) -> str:
    """Return `a.b.c` for a name or a chain of attributes, and an empty string for anything else."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """Return the final name in an expression: `c` for `a.b.c`, `a().c` and `c(...)`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner):
            return last_name(inner)
    return ""


def assignments(node: ast.AST) -> list[tuple[str, ast.expr]]:
    """Return each name that a statement assigns to, with the value that it gets."""
    match node:
        case ast.Assign(targets=targets, value=value):
            return [(name, value) for target in targets if (name := dotted(target))]
        case ast.AnnAssign(target=target, value=ast.expr() as value) if dotted(target):
            return [(dotted(target), value)]
    return []


def calls(node: ast.AST) -> list[ast.Call]:
    """Return the calls anywhere inside a node, in source order."""
    return calls_among(walk(node))


def calls_among(nodes: list[ast.AST]) -> list[ast.Call]:
    """Return the nodes that are calls, in source order."""
    found = (node for node in nodes if isinstance(node, ast.Call))
    return sorted(found, key=lambda call: (call.lineno, call.col_offset))


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((word.value for word in call.keywords if word.arg == name), None)


def methods(node: ast.AST) -> dict[str, Function]:
    body = node.body if isinstance(node, ast.ClassDef) else []
    return {member.name: member for member in body if isinstance(member, Function)}


def field_default(line: ast.AnnAssign) -> ast.expr | None:
    """Return a pydantic field's default or default factory, or None if the field is required."""
    value = line.value
    if isinstance(value, ast.Call) and last_name(value) == "Field":
        named = keyword(value, "default") or keyword(value, "default_factory")
        value = named or next(iter(value.args), None)
    return None if isinstance(value, ast.Constant) and value.value is ... else value


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)


def parameters(function: Function) -> list[tuple[ast.arg, ast.expr | None]]:
    """Return each named parameter with its default, leaving out `self` and `cls`."""
    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults
    pairs = zip(positional + given.kwonlyargs, defaults + given.kw_defaults, strict=True)
    return [
        (argument, default) for argument, default in pairs if argument.arg not in ("self", "cls")
    ]


def parameter_names(function: Function) -> list[str]:
    return [argument.arg for argument, _ in parameters(function)]
