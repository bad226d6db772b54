"""Recognises web apps, which make poor entry points: they wait for a click and may never end."""

import ast
from typing import Any

from evaluator.project.source import SourceFile, TopLevelDefinition
from evaluator.project.syntax import keyword, last_name, walk
from evaluator.project.values import ScopedNode

_PAGES = ("streamlit", "gradio", "chainlit", "panel", "nicegui")
_SERVERS = ("fastapi", "flask", "uvicorn")


def serves_web(module: SourceFile) -> bool:
    """Return whether the file imports a web UI library or a web server."""
    return any(origin.partition(".")[0] in _PAGES + _SERVERS for origin in module.imports.values())


def draws_page(definition: TopLevelDefinition) -> bool:
    """Return whether the definition itself uses a web UI library such as Streamlit."""
    imports = definition.module.imports
    names = (node.id for node in walk(definition.node) if isinstance(node, ast.Name))
    return any(imports.get(name, "").partition(".")[0] in _PAGES for name in names)


def example_value(code: ScopedNode) -> Any:
    """Return the value of a literal or the default of a Streamlit widget, unless it is empty."""
    value, origin = code.literal(), code.follow()
    if isinstance(origin.node, ast.Call) and value is None and serves_web(origin.module):
        value = _initial(origin, origin.node)
    return None if value == "" else value


def _initial(code: ScopedNode, widget: ast.Call) -> Any:
    def given(name: str, place: int) -> Any:
        node = keyword(widget, name) or next(iter(widget.args[place:]), None)
        return code.at(node).literal() if node else None

    match last_name(widget):
        case "checkbox" | "toggle":
            return bool(given("value", 1))
        case "text_input" | "text_area" if not keyword(widget, "type"):  # Not a password.
            return given("value", 1)
        case "number_input" | "slider":
            return given("value", 3)
        case "selectbox" | "radio":
            options, index = given("options", 1), given("index", 2) or 0
            return dict(enumerate(options)).get(index) if isinstance(options, list) else None
    return None
