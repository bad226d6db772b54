"""An index of a project's Python: what each file defines, and what each definition uses.

Nothing here imports or runs the user's code. Names are followed through imports only, so anything
that a project assembles at run time is not seen.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from evaluator.project.parsing import parse, read_python
from evaluator.project.reachability import closure
from evaluator.project.syntax import (
    Function,
    assignments,
    calls_among,
    dotted,
    is_main_guard,
    last_name,
    walk,
)

_PATH_CHANGES = ("sys.path.append", "sys.path.insert", "sys.path.extend")
_IMPORT_LINE = re.compile(r"^[ \t]*(?:from|import)[ \t].*", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class TopLevelDefinition:
    """A function, class or variable that is defined at the top level of a file."""

    module: "SourceFile"
    name: str
    node: ast.AST
    """The `def` or `class` statement, or the value that is assigned to the variable."""


class SourceFile:
    """One parsed Python file of the project, with its definitions and imports."""

    def __init__(self, source: "SourceTree", path: Path) -> None:
        self.source = source
        self.path = path
        tree = parse(read_python(path))
        self.parses = tree is not None
        self.tree = tree or ast.Module(body=[], type_ignores=[])
        self.resolve = cache(self._find)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return walk(self.tree)

    @cached_property
    def calls(self) -> list[ast.Call]:
        return calls_among(self.nodes)

    @cached_property
    def called(self) -> set[str]:
        """The bare names of everything that the file calls, for ruling it out of a search fast."""
        return set(map(last_name, self.calls))

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """The statements that run on import, including those inside `if`, `try` and `with`."""
        return list(_flatten(self.tree.body))

    @cached_property
    def definitions(self) -> dict[str, TopLevelDefinition]:
        found = {}
        for statement in self.statements:
            if isinstance(statement, Function | ast.ClassDef):
                found[statement.name] = TopLevelDefinition(self, statement.name, statement)
            for name, value in assignments(statement):
                found[name] = TopLevelDefinition(self, name, value)
        return found

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted origin of each imported name. A relative import keeps its leading dots."""
        origins = {}
        for node in self.nodes:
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
    def roots(self) -> list[Path]:
        """The folders that its absolute imports may start from, nearest first."""
        above = [folder for folder in self.path.parents if folder.is_relative_to(self.source.top)]
        self.source.added_roots += [
            folder / added
            for added in self._added_to_path()
            for folder in above
            if (folder / added).is_dir()
        ]
        bases = [base for folder in above for base in (folder, folder / "src") if base.is_dir()]
        return list(dict.fromkeys(bases + self.source.added_roots))

    def _added_to_path(self) -> Iterator[Path]:
        """Yield the folder names in each `sys.path.append(...)`, without the way up to them."""
        for call in self.calls:
            if self.origin(call.func) in _PATH_CHANGES and call.args:
                names = (dotted(node) for node in walk(call.args[-1]))
                values = [self.definitions[n].node for n in names if n in self.definitions]
                nodes = (node for value in (*values, call.args[-1]) for node in _literals(value))
                parts = (part for node in nodes for part in re.split(r"[/\\]", str(node.value)))
                yield Path(*(part for part in parts if re.fullmatch(r"\w[\w .-]{0,99}", part)))

    @cached_property
    def imported(self) -> list["SourceFile"]:
        """The project's own files that this one imports."""
        return [found[0] for origin in self.imports.values() if (found := self.resolve(origin))]

    def origin(self, node: ast.AST) -> str:
        """Return the dotted name that an expression refers to, such as `crewai.Crew`."""
        match node:
            case ast.Name(id=name):
                return self.imports.get(name, name)
            case ast.Attribute(value=ast.Name() | ast.Attribute() as owner, attr=name):
                return f"{self.origin(owner)}.{name}"
            case ast.Subscript(value=inner) | ast.Call(func=inner):
                return self.origin(inner)
        return ""

    def lookup(self, name: str, depth: int = 8) -> TopLevelDefinition | None:
        """Return the project's definition that a plain or dotted name refers to in this file."""
        if name in self.definitions or not depth:
            return self.definitions.get(name)
        top, dot, rest = name.partition(".")
        origins = [self.imports[top] + dot + rest] if top in self.imports else []
        origins += [star[:-1] + name for star in self.imports if star.endswith("*")]
        places = (place for origin in origins if (place := self.resolve(origin)))
        return next((d for home, inner in places if (d := home.lookup(inner, depth - 1))), None)

    def uses(self, node: ast.AST) -> list[TopLevelDefinition]:
        """Return the project's definitions that this code refers to, in order."""
        parts = list(walk(node))
        local = {argument.arg for argument in parts if isinstance(argument, ast.arg)}
        if isinstance(node, Function):
            statements = [part for part in parts if isinstance(part, ast.stmt)]
            local |= {name for inner in statements for name, _ in assignments(inner)}
            local -= {n for g in statements if isinstance(g, ast.Global) for n in g.names}
        names = dict.fromkeys(dotted(p) for p in parts if isinstance(p, ast.Name | ast.Attribute))
        return [d for name in names if name and name not in local and (d := self.lookup(name))]

    def _find(self, origin: str) -> tuple["SourceFile", str] | None:
        """Split a dotted origin into the project's file and the name inside that file."""
        parts = origin.lstrip(".").split(".")
        level = len(origin) - len(origin.lstrip("."))
        folders = self.path.parents[level - 1 : level] if level else self.roots
        for length in range(len(parts), -1 if level else 0, -1):
            for base in folders:
                file = self.source.file_of(base, tuple(parts[:length]))
                if file and file != self.path:
                    return self.source.module(file), ".".join(parts[length:])
        return None


class SourceTree:
    """The Python files under the folder `top`. Each is parsed when it is first needed."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.module = cache(partial(SourceFile, self))
        self.file_of = cache(_file_of)
        self.added_roots: list[Path] = []
        """The folders that the files read so far add to `sys.path`."""


def _literals(node: ast.AST) -> list[ast.Constant]:
    """Return the string literals inside a node, in source order."""
    found = (n for n in walk(node) if isinstance(n, ast.Constant) and isinstance(n.value, str))
    return sorted(found, key=lambda each: (each.lineno, each.col_offset))


def _file_of(base: Path, parts: tuple[str, ...]) -> Path | None:
    stem = base.joinpath(*parts)
    return next((f for f in (stem / "__init__.py", Path(f"{stem}.py")) if f.is_file()), None)


def bases(definition: TopLevelDefinition) -> list[ast.expr]:
    """Return the base classes of a class, and nothing for any other definition."""
    return definition.node.bases if isinstance(definition.node, ast.ClassDef) else []


def lineage(definition: TopLevelDefinition) -> list[TopLevelDefinition]:
    """Return a class, followed by the project's own classes that it inherits from."""

    def parents(child: TopLevelDefinition) -> list[TopLevelDefinition]:
        named = (base.value if isinstance(base, ast.Subscript) else base for base in bases(child))
        return [parent for base in named for parent in child.module.uses(base)]

    return closure([definition], parents)


def importers(source: SourceTree, files: list[Path], libraries: Iterable[str]) -> list[SourceFile]:
    """Return the files that import one of the libraries, directly or through other files.

    Import lines are matched as text, because parsing every file of a large project is slow.
    """
    naming: dict[str, list[Path]] = {}
    for file in (file for file in files if file.suffix == ".py"):
        for word in set(re.findall(r"\w+", " ".join(_IMPORT_LINE.findall(read_python(file))))):
            naming.setdefault(word, []).append(file)

    def importing(file: Path) -> list[Path]:
        return naming.get(file.parent.name if file.stem == "__init__" else file.stem, [])

    direct = (file for library in sorted(libraries) for file in naming.get(library, []))
    return [source.module(file) for file in closure(direct, importing)]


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
