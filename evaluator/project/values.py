"""Works out the values of expressions without running them, by following names to literals."""

import ast
from dataclasses import dataclass
from typing import Any

from evaluator.project.source import SourceFile
from evaluator.project.syntax import Function, assignments, dotted, last_name, parameter_names, walk

_MAX_ASSIGNMENTS = 8
_STRING_WRAPPERS = ("dedent", "strip", "cleandoc", "str")


@dataclass(frozen=True)
class ScopedNode:
    """A syntax node, with the function, class or script in which its names are looked up."""

    module: SourceFile
    scope: ast.AST
    node: ast.AST

    def at(self, node: ast.AST) -> "ScopedNode":
        """Return another node in the same scope."""
        return ScopedNode(self.module, self.scope, node)

    def enclosing_class(self) -> ast.AST:
        """Return the class that `self` refers to in this scope."""
        classes = (node for node in self.module.statements if isinstance(node, ast.ClassDef))
        return next((node for node in classes if self.scope in node.body), self.scope)

    def follow(self) -> "ScopedNode":
        """Follow a name to the value that was first assigned to it."""
        code = self
        for _ in range(_MAX_ASSIGNMENTS):
            if not (assigned := code._assigned()):
                break
            code = assigned
        return code

    def _assigned(self) -> "ScopedNode | None":
        name = dotted(self.node)
        if not name:
            return None
        scope = self.enclosing_class() if name.startswith("self.") else self.scope
        for statement in self.module.nodes if scope is self.module.tree else walk(scope):
            for target, value in assignments(statement):
                if target == name:
                    return self.at(value)
        if isinstance(self.scope, Function) and name in parameter_names(self.scope):
            return None
        found = self.module.lookup(name)
        return ScopedNode(found.module, found.node, found.node) if found else None

    def literal(self) -> Any:
        """Return the value if it is a literal that JSON could hold, and None otherwise."""
        code = self.follow()
        match code.node:
            case ast.Constant(value=str() | int() | float() as value):
                return value
            case ast.List(elts=items) | ast.Tuple(elts=items):
                values = [self.at(item)._plain() for item in items]
                return None if None in values else values
            case ast.Dict():
                return code._plain()
            case ast.Call():
                inner = code._unwrapped()
                return inner._plain() if inner else None
        return None

    def _plain(self) -> Any:
        try:
            value = ast.literal_eval(self.node)
        except (ValueError, TypeError):
            return None
        return value if isinstance(value, str | int | float | list | dict) else None

    def _unwrapped(self) -> "ScopedNode | None":
        """Return the text inside a call such as `dedent(...)` or `(...).strip()`."""
        if isinstance(self.node, ast.Call) and last_name(self.node) in _STRING_WRAPPERS:
            inner = self.node.args[0] if self.node.args else getattr(self.node.func, "value", None)
            return self.at(inner) if inner else None
        return None

    def template(self) -> str | None:
        """Return the value if it is a string. An f-string's expressions become `{name}`."""
        code = self.follow()
        while inner := code._unwrapped():
            code = inner
        if isinstance(code.node, ast.JoinedStr):
            return "".join(map(_piece, code.node.values))
        value = code.literal()
        return value if isinstance(value, str) else None

    def items(self) -> dict[str, "ScopedNode"]:
        """Return the entries of `{"a": ...}` or `dict(a=...)`."""
        code = self.follow()
        match code.node:
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return {str(k.value): code.at(v) for k, v in pairs if isinstance(k, ast.Constant)}
            case ast.Call(func=ast.Name(id="dict"), keywords=words):
                return {word.arg: code.at(word.value) for word in words if word.arg}
        return {}

    def elements(self) -> list["ScopedNode"]:
        """Return the elements of a list, tuple or set."""
        code = self.follow()
        return [code.at(item) for item in getattr(code.node, "elts", ())]


def _piece(node: ast.expr) -> str:
    if isinstance(node, ast.FormattedValue):
        return "{" + (last_name(node.value) or "value") + "}"
    return str(ast.literal_eval(node))
