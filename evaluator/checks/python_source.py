"""Reads the source of a Python check, without running it, for slips that disarm it."""

import ast
import builtins
import functools
import sys
from collections.abc import Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef

_HARMLESS = {*vars(builtins), "logging", "logger", "log", "re", "time", "warnings"}
"""Names through which a call cannot reach an assertion."""
_TEXT_METHODS = {"lower", "upper", "casefold", "strip", "split", "startswith", "endswith"}


def always_passes(source: bytes, name: str) -> bool:
    """Return whether the file defines a function of this name that has no way to fail."""
    function = _functions(source).get(name)
    return bool(function and _cannot_fail(function))


def line_of_unused_condition(source: bytes, name: str) -> int | None:
    """Return the first line on which the function works out a condition and drops it."""
    functions = _functions(source)
    unused = _unused_conditions(functions[name], functions) if name in functions else ()
    return next((statement.lineno for statement in unused), None)


def line_of_loop_that_runs_once(source: bytes, name: str) -> int | None:
    """Return the line of a loop in the function that always returns a verdict on its first item."""
    function = _functions(source).get(name)
    loops = (each for each in ast.walk(function) if isinstance(each, ast.For)) if function else ()
    return next((loop.lineno for loop in loops if _returns_at_once(loop)), None)


def line_of_list_compared_with_none(source: bytes, name: str) -> int | None:
    """Return the line on which the function only compares what `trace.find` gave with None."""
    if not ((function := _functions(source).get(name)) and function.args.args):
        return None
    search, nodes = f"{function.args.args[0].arg}.find", list(ast.walk(function))
    values = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
    said = {n for a in nodes if isinstance(a, ast.Assert) and a.msg for n in ast.walk(a.msg)}
    names = (node for node in nodes if isinstance(node, ast.Name) and node not in said)
    reads = [each.id for each in names if isinstance(each.ctx, ast.Load)]
    for node in nodes:
        match node:
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                value = values.get(ast.unparse(left), left)
                is_only_use = reads.count(ast.unparse(left)) <= 1
                if (
                    is_only_use
                    and isinstance(value, ast.Call)
                    and ast.unparse(value.func) == search
                ):
                    return node.lineno
    return None


def is_self_contained(source: bytes, name: str) -> bool:
    """Return whether the function uses no helper, constant or module of the project's."""
    statements = _statements(source)
    own = [each for each in statements if getattr(each, "name", "") == name]
    nodes = [node for function in own for node in ast.walk(function)]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    outside = {n for each in statements if each not in own for n in _names_bound(each)}
    imports = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    has_import = any(map(_names_bound, imports))
    return bool(own) and not has_import and outside.isdisjoint({*used, "*"})


def _functions(source: bytes) -> dict[str, _Function]:
    return {each.name: each for each in _statements(source) if isinstance(each, _Function)}


@functools.lru_cache(maxsize=64)  # A dataset's case is validated once for each row.
def _statements(source: bytes) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError):  # It may need the crew's newer Python.
        return []


def _names_bound(statement: ast.AST) -> set[str]:
    """Return the names that a statement defines, except those from the standard library or us."""
    known = {*sys.stdlib_module_names, "crewgate"}
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {statement.name}
        case ast.ImportFrom(module, aliases):
            is_known = (module or "").partition(".")[0] in known
            return set() if is_known else {alias.asname or alias.name for alias in aliases}
        case ast.alias():
            package = statement.name.partition(".")[0]
            return set() if package in known else {statement.asname or package}
        case ast.Name(name, ast.Store()):
            return {name}
    return {name for child in ast.iter_child_nodes(statement) for name in _names_bound(child)}


def _cannot_fail(function: _Function) -> bool:
    """Return True if the source alone proves that the function has no way to fail."""
    nodes = [node for statement in _reached(function.body) for node in _walk(statement)]
    caught = {each for node in nodes for each in _caught_assertions(node)}
    nodes = [node for node in nodes if node not in caught]
    if any(map(_is_half_a_test, nodes)):
        # Its calls only work out the condition, unless one stands as a statement.
        alone = [node.value for node in nodes if isinstance(node, ast.Expr)]
        nodes = [node for node in nodes if node in alone or not isinstance(node, ast.Call)]
    harmless = {*_HARMLESS, *(argument.arg for argument in function.args.args)}
    return not function.decorator_list and not any(_may_fail(n, harmless) for n in nodes)


def _unused_conditions(node: ast.AST, functions: dict[str, _Function]) -> Iterator[ast.Expr]:
    """Yield each statement that works out a condition and drops it."""
    match node:
        case ast.Try() | ast.With():  # There it may be meant to raise an exception.
            return
        case ast.Expr(ast.Call(ast.Name(name))) if name in functions:
            if _only_answers(functions[name]):
                yield node
        case ast.Expr(value) if _is_a_condition(value):
            yield node
    for child in ast.iter_child_nodes(node):
        yield from _unused_conditions(child, functions)


def _is_a_condition(value: ast.expr | None) -> bool:
    match value:
        case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Constant(bool()):
            return True
        case ast.Call(ast.Name("any" | "all"), [ast.GeneratorExp(item) | ast.ListComp(item)]):
            return _is_a_condition(item)
        case ast.Call(ast.Attribute(_, "startswith" | "endswith")):
            return True
        case ast.Call(ast.Attribute(ast.Name("re"), "search" | "match" | "fullmatch")):
            return True
        case ast.BoolOp(_, parts):
            return all(map(_is_a_condition, parts))
        case ast.Tuple([first, _]):  # An assertion and its message, without the `assert`.
            return _is_a_condition(first)
    return False


def _only_answers(helper: _Function) -> bool:
    """Return whether a function returns a condition, and has no statement that asserts or acts."""
    returned = []
    for node in ast.walk(helper):
        match node:
            case ast.Assert() | ast.Raise() | ast.Expr(ast.Call() | ast.Await()):
                return False
            case ast.Return(value):
                returned.append(value)
    return bool(returned) and all(map(_is_a_condition, returned)) and not helper.decorator_list


def _returns_at_once(loop: ast.For) -> bool:
    """A loop over `reversed(...)` or a slice may be meant to look at one item."""

    def returns(statement: ast.stmt) -> bool:
        match statement:
            case ast.If(body=[*_, first], orelse=[*_, second]):
                return returns(first) and returns(second)
        return isinstance(statement, ast.Return)

    picks_one = isinstance(loop.iter, ast.Subscript) or "reversed(" in ast.unparse(loop.iter)
    skips = any(isinstance(node, ast.Continue) for node in ast.walk(loop))
    return returns(loop.body[-1]) and not (picks_one or skips)


def _reached(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield a function's statements, as far as the first `return` that is under no condition."""
    for statement in body:
        yield statement
        if isinstance(statement, ast.Return):
            return


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but leave out each `assert` or `return` whose value is always true."""
    match node:
        case ast.Assert(test) if _is_truthy(test):
            return
        case ast.Return(ast.expr() as value) if _is_true(value):
            return
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _walk(child)


def _is_true(value: ast.expr) -> bool:
    """Return whether an expression is True, or else something true, whatever the trace holds."""
    match value:
        case ast.Constant(True):
            return True
        case ast.BoolOp(ast.Or(), choices):
            return any(map(_is_true, choices))
        case ast.BoolOp(ast.And(), parts):
            return all(map(_is_true, parts))
        case ast.IfExp(_, first, second):
            return _is_true(first) and _is_true(second)
        case ast.Call(ast.Name("bool"), [argument]):
            return _is_truthy(argument)
        case ast.Call(ast.Name("all"), [ast.GeneratorExp(item) | ast.ListComp(item)]):
            return _is_truthy(item)
        case ast.Compare(ast.Call(ast.Name("len")), [ast.GtE()], [ast.Constant(0)]):
            return True
        case ast.Compare(
            ast.Constant(str(text)),
            [ast.NotIn()],
            [ast.Call(ast.Attribute(_, "lower" | "casefold"))],
        ):
            return text != text.lower()
        case ast.Compare(left, [ast.Eq() | ast.Is() | ast.In()], [right]):
            has_call = any(isinstance(node, ast.Call) for node in ast.walk(left))
            return ast.dump(left) == ast.dump(right) and not has_call
    return False


def _is_truthy(test: ast.expr) -> bool:
    """Return whether an `assert` always accepts this, as it does `"paid" or "sent" in text`."""
    match test:
        case ast.Constant(constant):
            return bool(constant)
        case ast.Tuple([_, *_]) | ast.GeneratorExp() | ast.Lambda():
            return True
        case ast.List(items):
            return any(not isinstance(item, ast.Starred) for item in items)
        case ast.JoinedStr(parts):
            return any(map(_is_truthy, parts))
        case ast.BoolOp(ast.Or(), choices):
            return any(map(_is_truthy, choices))
    return _is_true(test)


def _caught_assertions(node: ast.AST) -> list[ast.Assert]:
    """Return the assertions of a `try` that catches their failure."""
    if not isinstance(node, ast.Try):
        return []
    types = {ast.unparse(each.type) if each.type else "Exception" for each in node.handlers}
    if types.isdisjoint({"BaseException", "Exception", "AssertionError"}):
        return []
    inside = (each for statement in node.body for each in ast.walk(statement))
    return [each for each in inside if isinstance(each, ast.Assert)]


def _is_half_a_test(node: ast.AST) -> bool:
    """Return whether it is a comparison with no `assert`, or an `if` that only returns True."""
    match node:
        case ast.Expr(ast.Compare()) | ast.If(body=[*_, ast.Return(ast.Constant(True))]):
            return True
    return False


def _may_fail(node: ast.AST, harmless: set[str]) -> bool:
    match node:
        case ast.Return(None | ast.Constant(None)):
            return False
        case ast.Call(ast.Attribute(_, method)) if method in _TEXT_METHODS:
            return False
        case ast.Return() | ast.Assert() | ast.Raise():
            return True
        case ast.Call(called):  # The user's own helper may hold the assertion.
            while isinstance(called, ast.Attribute):
                called = called.value
            return not (isinstance(called, ast.Name) and called.id in harmless)
    return False
