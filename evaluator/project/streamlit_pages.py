"""Reads what a person must enter and click on a Streamlit page before its crew starts."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from evaluator.project.source import SourceFile
from evaluator.project.syntax import calls, is_main_guard, keyword, last_name, walk
from evaluator.project.values import ScopedNode
from evaluator.project.web_apps import example_value

_BUTTONS = ("button", "form_submit_button")
NO_KEY = "sk-placeholder"
"""What a password field is given. The gateway adds the real key, and pages check the prefix."""


@dataclass(frozen=True, kw_only=True)
class PageActions:
    """The inputs of a case that starts a page's crew, and the files that they upload."""

    inputs: dict[str, Any] = field(default_factory=dict)
    uploads: tuple[str, ...] = ()


def uses_streamlit(module: SourceFile) -> bool:
    return any(origin.partition(".")[0] == "streamlit" for origin in module.imports.values())


def page_actions(modules: Sequence[SourceFile], runs: Callable[[ast.AST], bool]) -> PageActions:
    """Return the empty fields and the button. `runs` says whether some code kicks off a crew.

    A field under an `if` may never be drawn, so it counts only if the button is there too.
    """
    pages = [ScopedNode(m, m.tree, m.tree) for m in modules if uses_streamlit(m)]
    starts = [each for page in pages for each in _starting_widgets(page, runs)]
    every = [page.at(c) for page in pages for c in page.module.calls if last_name(c) in _BUTTONS]
    start = next(iter(starts or every), None)
    inputs: dict[str, Any] = {}
    uploads = []
    for page in pages:
        hidden = _conditional_nodes(page.module, start.node if start else None)
        for call in sorted(page.module.calls, key=lambda each: each.lineno):
            if call in hidden or not (name := _name(page.at(call), call)):
                continue
            if last_name(call) == "file_uploader":
                inputs[name] = f"example.{_file_type(page, call)}"
                uploads.append(inputs[name])
            elif last_name(call) in ("text_input", "text_area"):
                inputs[name] = NO_KEY if _is_password(page, call) else example_value(page.at(call))
    if start and isinstance(start.node, ast.Call):
        if last_name(start.node) == "chat_input":
            inputs["message"] = None
        elif name := _name(start, start.node):
            inputs[name] = True
    return PageActions(inputs=inputs, uploads=tuple(dict.fromkeys(uploads)))


def _starting_widgets(page: ScopedNode, runs: Callable[[ast.AST], bool]) -> Iterator[ScopedNode]:
    """Yield the buttons and chat boxes that lead to a kickoff, through an `if` or a callback."""
    widgets = [c for c in page.module.calls if last_name(c) in (*_BUTTONS, "chat_input")]
    assigned = {
        last_name(target): node.value
        for node in page.module.nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
    }
    for branch in page.module.nodes:
        if isinstance(branch, ast.If) and runs(branch):
            names = (node.id for node in walk(branch.test) if isinstance(node, ast.Name))
            tested = [branch.test, *(assigned[name] for name in names if name in assigned)]
            yield from (page.at(c) for each in tested for c in calls(each) if c in widgets)
    yield from (page.at(call) for call in widgets if runs(call) or last_name(call) == "chat_input")


def _conditional_nodes(module: SourceFile, start: ast.AST | None) -> set[ast.AST]:
    branches = (
        {node for line in lines for node in walk(line)}
        for branch in module.nodes
        if isinstance(branch, ast.If) and not is_main_guard(branch)
        for lines in (branch.body, branch.orelse)
    )
    return {node for nodes in branches if start not in nodes for node in nodes}


def _name(code: ScopedNode, widget: ast.Call) -> str | None:
    given = (keyword(widget, "key"), keyword(widget, "label"), *widget.args[:1])
    names = (code.at(node).literal() for node in given if node)
    return next((name.strip() for name in names if isinstance(name, str)), None)


def _is_password(page: ScopedNode, widget: ast.Call) -> bool:
    return bool((kind := keyword(widget, "type")) and page.at(kind).literal() == "password")


def _file_type(page: ScopedNode, uploader: ast.Call) -> str:
    node = keyword(uploader, "type") or next(iter(uploader.args[1:]), None)
    types = page.at(node).literal() if node else None
    listed = types if isinstance(types, list | tuple) else [types or "txt"]
    return str("txt" if "txt" in listed or not listed else listed[0]).lstrip(".")
