"""Reads from a project's source what it may do to a library before importing it."""

from __future__ import annotations

import ast
import re
from functools import cached_property
from pathlib import Path

_VARIABLE_NAME = re.compile(r"\b[A-Z][A-Z0-9_]+\b")
_PATCHING = re.compile(r"\b(sys\.modules|meta_path|monkey\w*|mock|reload|freeze_time|patch_all)\b")


class ProjectSource:
    """The Python files of a project, whichever case's code they are."""

    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def module_names(self) -> set[str]:
        """Every name under which one of the project's files or folders might be imported."""
        paths = (file.relative_to(self._root).with_suffix("") for file in self._files)
        return {part for path in paths for part in path.parts}

    def variable_names(self) -> set[str]:
        """Return every word that could be the name of an environment variable."""
        return {name for text in self._texts for name in _VARIABLE_NAME.findall(text)}

    def patches_libraries(self) -> bool:
        """Return whether any file changes a module, which one imported later would then see."""
        return any(_PATCHING.search(text) or _assigns_to_a_module(text) for text in self._texts)

    @cached_property
    def _files(self) -> list[Path]:
        return [file for file in self._root.rglob("*.py") if file.is_file()]

    @cached_property
    def _texts(self) -> list[str]:
        return [file.read_text("utf-8-sig", errors="replace") for file in self._files]


def _assigns_to_a_module(source: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return True  # It may be in an encoding that only Python's own loader reads.
    imported = {
        (node.asname or node.name).partition(".")[0]
        for node in nodes
        if isinstance(node, ast.alias)
    }
    return any(_first_name(changed) in imported for changed in map(_changed_object, nodes))


def _changed_object(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return node.value
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "setattr" and node.args:
        return node.args[0]
    return None


def _first_name(node: ast.AST | None) -> str | None:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
