"""Finds the `input()` prompts, command-line arguments and variables that a program reads."""

import ast
from collections.abc import Iterator

from evaluator.project.source import SourceFile
from evaluator.project.syntax import calls, dotted, keyword, last_name, walk
from evaluator.project.values import ScopedNode
from evaluator.secrets import is_secret

_ASKERS = ("input", "getpass", "click.prompt", "Prompt.ask", "console.input", "self.ask")
_READERS = ("os.getenv", "os.environ.get", "decouple.config", "streamlit.secrets.get")
_MAPPINGS = ("os.environ", "streamlit.secrets")


def prompts(code: ScopedNode) -> Iterator[str]:
    """Yield each question that this code asks a person, in source order."""
    for call in calls(code.node):
        if dotted(call.func) in _ASKERS:
            question = code.at(call.args[0]).template() if call.args else None
            yield " ".join((question or "a question").split())


def arguments(code: ScopedNode) -> list[str]:
    """Return the arguments that `argparse` requires, or else those read from `sys.argv`."""
    found: list[str] = []
    chosen: set[ast.AST] = set()
    for call in calls(code.node):
        if last_name(call) == "add_argument" and call.args:
            name = code.at(call.args[-1]).template() or "value"
            required, nargs = keyword(call, "required"), keyword(call, "nargs")
            if name[0] != "-" and (nargs is None or code.at(nargs).literal() not in ("?", "*")):
                found.append(f"<{name}>")
            elif required and code.at(required).literal():
                found += [name, f"<{name.lstrip('-')}>"]
            elif (group := _required_group(code, call)) and group not in chosen:
                chosen.add(group)
                found += [name] if keyword(call, "action") else [name, f"<{name.lstrip('-')}>"]
    places = [
        code.at(key).literal() for key in _subscripts(code.module, walk(code.node), "sys.argv")
    ]
    count = max((place for place in places if isinstance(place, int)), default=0)
    return found or [f"<argument {number + 1}>" for number in range(min(count, 9))]


def _required_group(code: ScopedNode, option: ast.Call) -> ast.Call | None:
    """Return the group that an option is added to, if one of that group's options must be given."""
    group = code.at(getattr(option.func, "value", option.func)).follow().node
    if not (isinstance(group, ast.Call) and last_name(group) == "add_mutually_exclusive_group"):
        return None
    required = keyword(group, "required")
    return group if required and code.at(required).literal() else None


def variables(module: SourceFile) -> list[str]:
    """Return the environment variables that are read with no default, and any that are secrets."""
    code = ScopedNode(module, module.tree, module.tree)
    keys = (key for origin in _MAPPINGS for key in _subscripts(module, module.nodes, origin))
    required = [code.at(key).literal() for key in keys]
    defaulted = {
        value
        for node in module.nodes
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)
        for value in node.values[:-1]
    }
    names = [name for name in required if isinstance(name, str)]
    for call in module.calls:
        if module.origin(call.func) in _READERS and call.args:
            name = code.at(call.args[0]).literal()
            has_default = len(call.args) > 1 or keyword(call, "default") or call in defaulted
            if isinstance(name, str) and (is_secret(name) or not has_default):
                names.append(name)
    return names


def assigned_variables(module: SourceFile) -> list[str]:
    """Return the environment variables that the file sets for itself."""
    targets = (n for n in module.nodes if isinstance(n, ast.Subscript))
    stored = (n for n in targets if isinstance(n.ctx, ast.Store))
    keys = (n.slice for n in stored if module.origin(n.value) == "os.environ")
    return [str(key.value) for key in keys if isinstance(key, ast.Constant)]


def _subscripts(module: SourceFile, nodes: list[ast.AST], origin: str) -> list[ast.expr]:
    reads = (n for n in nodes if isinstance(n, ast.Subscript))
    return [
        n.slice for n in reads if isinstance(n.ctx, ast.Load) and module.origin(n.value) == origin
    ]
