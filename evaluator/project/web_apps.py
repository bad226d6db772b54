"""Recognises web apps, which make poor entry points: they wait for a click and may never end."""

import ast
from typing import Any

from evaluator.project.source import SourceFile, TopLevelDefinition
from evaluator.project.syntax import Function, keyword, last_name, parameter_names, walk
from evaluator.project.values import ScopedNode

_PAGES = ("streamlit", "gradio", "chainlit", "panel", "nicegui")
_SERVERS = ("fastapi", "flask", "uvicorn", "django")
_ROUTE_DECORATORS = ("route", "get", "post", "put", "websocket", "api_view", "on_message")


def serves_web(module: SourceFile) -> bool:
    """Return whether the file imports a web UI library or a web server."""
    return any(origin.partition(".")[0] in _PAGES + _SERVERS for origin in module.imports.values())


def draws_page(definition: TopLevelDefinition) -> bool:
    """Return whether the definition uses a web UI library, or exists only after a click."""
    imports = definition.module.imports
    branches = (line for line in definition.module.tree.body if isinstance(line, ast.If | ast.With))
    around = (line for line in branches if definition.node in walk(line))
    code = (
        next(around, definition.node) if isinstance(definition.node, ast.expr) else definition.node
    )
    names = (node.id for node in walk(code) if isinstance(node, ast.Name))
    return any(imports.get(name, "").partition(".")[0] in _PAGES for name in names)


def handles_requests(definition: TopLevelDefinition) -> bool:
    """Return whether the definition is a web server's route or view, or an AWS Lambda handler."""
    node = definition.node
    if not isinstance(node, Function):
        return False
    names = parameter_names(node)
    routed = any(last_name(mark) in _ROUTE_DECORATORS for mark in node.decorator_list)
    is_view = serves_web(definition.module) and (routed or names[:1] == ["request"])
    return is_view or names == ["event", "context"]


def example_value(code: ScopedNode) -> Any:
    """Return the value of a literal or of a fallback, or a Streamlit widget's default."""
    value, origin = code.literal(), code.follow()
    match origin.node:
        case ast.IfExp(orelse=fallback) | ast.BoolOp(op=ast.Or(), values=[*_, fallback]):
            value = origin.at(fallback).literal()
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
            value = given("value", 3)
            return given("min_value", 1) if value is None else value
        case "selectbox" | "radio":
            options, index = given("options", 1), given("index", 2) or 0
            return dict(enumerate(options)).get(index) if isinstance(options, list) else None
    return None
