"""A project's Python, read as text: what each file defines, and what each definition uses.

Nothing here imports or runs the user's code. Names are followed through imports only, so what a
project assembles at run time is not seen.
"""

import ast
import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import TypeVar

Function = ast.FunctionDef | ast.AsyncFunctionDef
T = TypeVar("T", bound=Hashable)

_LARGEST = 2_000_000
_MOST_REPAIRS = 50
_IMPORT_LINE = re.compile(r"^[ \t]*(?:from|import)[ \t].*", re.MULTILINE)
_BRACES = re.compile(r"\{[^{}]*}")


@dataclass(frozen=True, eq=False)
class Definition:
    """A function, class or variable at the top of a file."""

    module: "Module"
    name: str
    node: ast.AST
    """The `def`, the `class`, or the value that is assigned."""


class Module:
    def __init__(self, source: "Source", path: Path) -> None:
        self.source = source
        self.path = path
        tree = _parse(path)
        self.parses = tree is not None
        self.tree = tree or ast.Module(body=[], type_ignores=[])

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """What runs on import, with `if` and `try` opened up."""
        return list(_flatten(self.tree.body))

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        found = {}
        for statement in self.statements:
            if isinstance(statement, Function | ast.ClassDef):
                found[statement.name] = Definition(self, statement.name, statement)
            for name, value in assignments(statement):
                found[name] = Definition(self, name, value)
        return found

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted origin of each imported name. A relative one keeps its leading dots."""
        origins = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    origins[alias.asname or top] = alias.name if alias.asname else top
                    origins.setdefault(alias.name, alias.name)
            elif isinstance(node, ast.ImportFrom):
                package = "." * node.level + (f"{node.module}." if node.module else "")
                for alias in node.names:
                    origin = package + alias.name
                    origins[origin if alias.name == "*" else alias.asname or alias.name] = origin
        return origins

    @cached_property
    def imported(self) -> list["Module"]:
        """The project's own files that this one imports."""
        return [found[0] for origin in self.imports.values() if (found := self._split(origin))]

    def origin(self, node: ast.AST) -> str:
        """Where a name such as `crewai.Crew` or `Flow[State]` comes from, dotted."""
        match node:
            case ast.Name(id=name):
                return self.imports.get(name, name)
            case ast.Attribute(value=ast.Name() | ast.Attribute() as owner, attr=name):
                return f"{self.origin(owner)}.{name}"
            case ast.Subscript(value=inner) | ast.Call(func=inner):
                return self.origin(inner)
        return ""

    def lookup(self, name: str, depth: int = 8) -> Definition | None:
        """What a name, which may be dotted, stands for in this file."""
        if name in self.definitions or not depth:
            return self.definitions.get(name)
        top, dot, rest = name.partition(".")
        origins = [self.imports[top] + dot + rest] if top in self.imports else []
        origins += [star[:-1] + name for star in self.imports if star.endswith("*")]
        places = (place for origin in origins if (place := self._split(origin)))
        return next((d for home, inner in places if (d := home.lookup(inner, depth - 1))), None)

    def uses(self, node: ast.AST) -> list[Definition]:
        """The project's definitions that this code names, in order."""
        parts = list(ast.walk(node))
        local = {argument.arg for argument in parts if isinstance(argument, ast.arg)}
        if isinstance(node, Function):
            local |= {name for inner in parts for name, _ in assignments(inner)}
            local -= {n for g in parts if isinstance(g, ast.Global) for n in g.names}
        names = dict.fromkeys(map(dotted, parts))
        return [d for name in names if name and name not in local and (d := self.lookup(name))]

    def _split(self, origin: str) -> tuple["Module", str] | None:
        """The project's file that an origin lies in, and the name inside it."""
        parts = origin.lstrip(".").split(".")
        level = len(origin) - len(origin.lstrip("."))
        bases = self.path.parents[level - 1 : level] if level else self.source.bases(self.path)
        for length in range(len(parts), -1 if level else 0, -1):
            for base in bases:
                file = self.source.file_of(base, tuple(parts[:length]))
                if file and file != self.path:
                    return self.source.module(file), ".".join(parts[length:])
        return None


class Source:
    """The Python files under `top`, each read when it is first needed."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._modules: dict[Path, Module] = {}
        self._files: dict[tuple[Path, tuple[str, ...]], Path | None] = {}

    def module(self, path: Path) -> Module:
        if path not in self._modules:
            self._modules[path] = Module(self, path)
        return self._modules[path]

    def bases(self, path: Path) -> list[Path]:
        """The folders that a file's absolute imports may start from, nearest first."""
        above = [folder for folder in path.parents if folder.is_relative_to(self.top)]
        return [base for folder in above for base in (folder, folder / "src")]

    def file_of(self, base: Path, parts: tuple[str, ...]) -> Path | None:
        if (base, parts) not in self._files:
            stem = base.joinpath(*parts)
            files = (stem / "__init__.py", Path(f"{stem}.py"))
            self._files[base, parts] = next((file for file in files if file.is_file()), None)
        return self._files[base, parts]


def importers(source: Source, files: list[Path], libraries: Iterable[str]) -> list[Module]:
    """The files that import a library, or import one that does. Parsing the rest would be slow."""
    naming: dict[str, list[Path]] = {}
    for file in (file for file in files if file.suffix == ".py"):
        for word in set(re.findall(r"\w+", " ".join(_IMPORT_LINE.findall(read_python(file))))):
            naming.setdefault(word, []).append(file)

    def importing(file: Path) -> list[Path]:
        return naming.get(file.parent.name if file.stem == "__init__" else file.stem, [])

    direct = (file for library in sorted(libraries) for file in naming.get(library, []))
    return [source.module(file) for file in closure(direct, importing)]


def closure(start: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """Everything that can be reached, nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for item in found:
        for neighbour in neighbours(item):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a name or a chain of attributes, and otherwise nothing."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, `a().c` and `c(...)`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner):
            return last_name(inner)
    return ""


def assignments(node: ast.AST) -> list[tuple[str, ast.expr]]:
    match node:
        case ast.Assign(targets=targets, value=value):
            return [(name, value) for target in targets if (name := dotted(target))]
        case ast.AnnAssign(target=target, value=ast.expr() as value) if dotted(target):
            return [(dotted(target), value)]
    return []


def calls(node: ast.AST) -> list[ast.Call]:
    found = (inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
    return sorted(found, key=lambda call: (call.lineno, call.col_offset))


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((word.value for word in call.keywords if word.arg == name), None)


def methods(node: ast.AST) -> dict[str, Function]:
    body = node.body if isinstance(node, ast.ClassDef) else []
    return {member.name: member for member in body if isinstance(member, Function)}


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)


def _flatten(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If) and not is_main_guard(statement):
            yield from _flatten(statement.orelse + statement.body)
        elif isinstance(statement, ast.Try):
            yield from _flatten(statement.body + statement.orelse)
        elif isinstance(statement, ast.With):
            yield from _flatten(statement.body)
        else:
            yield statement


def read_python(path: Path) -> str:
    try:
        return decode_source(path.read_bytes()) if path.stat().st_size < _LARGEST else ""
    except (OSError, SyntaxError, UnicodeDecodeError):
        return ""


def _parse(path: Path) -> ast.Module | None:
    lines = read_python(path).split("\n")
    for _ in range(_MOST_REPAIRS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines)) if any(lines) else None
        except SyntaxError as error:
            # The crew's Python may be newer than ours, and allow any quotes inside an f-string.
            row = min(error.lineno or 1, len(lines)) - 1
            simpler = _BRACES.sub("{_}", lines[row])
            if simpler == lines[row]:
                break
            lines[row] = simpler
        except (ValueError, RecursionError, MemoryError):
            break
    return None
