"""Works out which definitions lead to a crew, and which of those a trial can start."""

import ast
from functools import cache

from evaluator.project import web_apps
from evaluator.project.crewai.constructs import (
    KICKOFFS,
    constructor_calls,
    decorated,
    inherits,
    is_crew_class,
)
from evaluator.project.entry_points import EntryPoint
from evaluator.project.reachability import closure, leads_to, outermost
from evaluator.project.source import SourceFile, TopLevelDefinition
from evaluator.project.streamlit_pages import uses_streamlit
from evaluator.project.syntax import (
    Function,
    assignments,
    calls,
    is_main_guard,
    last_name,
    methods,
    parameters,
    walk,
)
from evaluator.project.values import ScopedNode

_BUILDERS = ("Crew", "load_crew", "from_declaration")
_USUAL_METHODS = ("run", "kickoff", "__call__")
# These calls only give a launcher plain data, which a case can supply instead.
_PLAIN_CALLS = frozenset(
    {"input", "ask", "prompt", "text_input", "text_area", "selectbox", "getenv", "get"}
    | {"str", "int", "float", "dedent", "strip", "lower", "upper", "join", "split", "len"}
    | {"dict", "now", "today", "strftime"}
)


class UsageGraph:
    """The graph of which top-level definitions use which, for choosing an entry point."""

    def __init__(self, modules: list[SourceFile]) -> None:
        self._modules = modules
        self._runners = _runners(modules)
        self.uses = cache(self._uses)
        self.script = cache(self._script)
        self._builds = cache(_builds)
        self._names_in = cache(_names_in)
        self._runs_on_import = cache(self._starts_unguarded)
        self._reaches_crew = leads_to(self._builds, self.uses)
        self._reaches_kickoff = leads_to(lambda d: KICKOFFS & self._names_in(d.node), self.uses)
        self._reaches_agent = leads_to(
            lambda d: constructor_calls(d.module, d.node, "Agent"), self.uses
        )

    def _uses(self, definition: TopLevelDefinition) -> list[TopLevelDefinition]:
        return [used for used in definition.module.uses(definition.node) if used is not definition]

    def leads_to_crew(self, definition: TopLevelDefinition) -> bool:
        """Return whether using the definition can build a crew or kick off an agent."""
        return self._reaches_crew(definition) or (
            self._reaches_agent(definition) and self._reaches_kickoff(definition)
        )

    def runs(self, node: ast.AST) -> bool:
        """Return whether this code names a kickoff, or a function that leads to one."""
        return not self._runners.isdisjoint(self._names_in(node))

    def calls_kickoff_itself(self, definition: TopLevelDefinition, method: str) -> bool:
        """Return whether an entry point kicks off crews, instead of being or returning one."""
        node = methods(definition.node).get(method, definition.node)
        return isinstance(node, Function | ast.Module) and self.runs(node)

    def _script(self, module: SourceFile) -> TopLevelDefinition:
        """Return a file's top-level statements as one definition, whose name is empty."""
        statements = [
            statement
            for statement in module.statements
            if not isinstance(statement, Function | ast.ClassDef)
            and (not assignments(statement) or self.runs(statement))
        ]
        return TopLevelDefinition(module, "", ast.Module(body=statements, type_ignores=[]))

    def _starts_unguarded(self, module: SourceFile) -> bool:
        statements = (
            s for s in ast.iter_child_nodes(self.script(module).node) if isinstance(s, ast.stmt)
        )
        running = (s for s in statements if not is_main_guard(s) and self.runs(s))
        live = (
            self.leads_to_crew(TopLevelDefinition(module, "", statement)) for statement in running
        )
        return not web_apps.serves_web(module) and any(live)

    def roots(self) -> list[TopLevelDefinition]:
        """Return the definitions that lead to a crew and that no other definition uses."""
        found = [self.script(module) for module in self._modules]
        found += [
            d for m in self._modules for d in m.definitions.values() if not self._is_run_result(d)
        ]
        return outermost(list(filter(self.leads_to_crew, found)), self.uses)

    def _is_run_result(self, definition: TopLevelDefinition) -> bool:
        return isinstance(definition.node, ast.expr) and self.runs(definition.node)

    def entries(self, roots: list[TopLevelDefinition]) -> list[EntryPoint]:
        """Return the entry points for these roots, skipping over web apps and launchers."""
        targets = [target for root in roots for target in self._targets(root, {root})]
        return [
            EntryPoint(d.module.path, name)
            for d in outermost(targets, self.uses)
            for name in self._names(d)
        ]

    def started_by(self, definition: TopLevelDefinition) -> list[TopLevelDefinition]:
        """Return the outermost definitions that this one uses to reach a crew."""
        used = closure(
            self.uses(definition), lambda d: self.uses(d) if self._is_run_result(d) else []
        )
        return outermost(
            [d for d in used if not self._is_run_result(d) and self.leads_to_crew(d)], self.uses
        )

    def _targets(
        self, definition: TopLevelDefinition, seen: set[TopLevelDefinition]
    ) -> list[TopLevelDefinition]:
        """Return the definition, or what it launches if that makes a better entry point."""
        inner = [d for d in self.started_by(definition) if d not in seen]
        seen = seen | set(inner)
        is_web_app = _is_web_app(definition)
        if is_web_app or not self._names(definition):
            behind = [target for d in inner for target in self._targets(d, seen)]
            if is_web_app and uses_streamlit(definition.module) and all(map(needs_page, behind)):
                return [definition]
            return behind or ([definition] if is_web_app else [])
        if len(inner) == 1 and self._only_launches(definition, inner[0]):
            return self._targets(inner[0], seen)
        return [definition]

    def _only_launches(self, launcher: TopLevelDefinition, inner: TopLevelDefinition) -> bool:
        node = launcher.node
        takes_nothing = isinstance(node, Function) and not parameters(node)
        if not (takes_nothing or isinstance(node, ast.Module)) or self._builds(launcher):
            return False
        kickoffs = [call for call in calls(node) if last_name(call) in KICKOFFS]
        if len(kickoffs) > 1 or (not launcher.name and self._runs_on_import(launcher.module)):
            return False
        names = self._names(inner)
        if len(names) != 1 or constructor_calls(launcher.module, node, "Agent", "Task"):
            return False
        words = set(names[0].split(".")) - KICKOFFS
        starts = [call for call in calls(node) if last_name(call) in words]
        given = [value for c in starts for value in (*c.args, *(k.value for k in c.keywords))]
        code = ScopedNode(launcher.module, node, node)
        return all(
            last_name(c) in _PLAIN_CALLS for v in given for c in calls(code.at(v).follow().node)
        )

    def _names(self, definition: TopLevelDefinition) -> list[str]:
        """Return the text after the colon in `crew`, for each way to start a definition."""
        node, name = definition.node, definition.name
        if isinstance(node, ast.Module):
            return [name]
        if self._runs_on_import(definition.module) or "." in name:
            return []
        if isinstance(node, ast.ClassDef):
            return self._methods(definition)
        if isinstance(node, Function):
            return [name] if self.runs(node) or self._returns_crew(definition) else []
        return (
            [name] if isinstance(node, ast.Call) and self._is_crew(definition.module, node) else []
        )

    def _methods(self, owner: TopLevelDefinition) -> list[str]:
        if inherits(owner, "Flow") or inherits(owner, "Crew"):
            return [owner.name]
        own = {n: m for n, m in methods(owner.node).items() if n == "__call__" or n[0] != "_"}
        running = {name: method for name, method in own.items() if self.runs(method)}
        if is_crew_class(owner):
            crews = [
                name for name, method in own.items() if decorated(owner.module, method, "crew")
            ]
            if crews:
                return [owner.name] if "crew" in crews else [f"{owner.name}.{n}" for n in crews]
        called = {w for name, method in running.items() for w in _names_in(method) if w != name}
        names = [name for name in running if name not in called or name in KICKOFFS] or [
            name
            for name, m in own.items()
            if self._returns_crew(TopLevelDefinition(owner.module, name, m))
        ]
        usual = [name for name in names if name in _USUAL_METHODS]
        return [f"{owner.name}.{name}" for name in usual[:1] or names]

    def _returns_crew(self, function: TopLevelDefinition) -> bool:
        returned = (n.value for n in walk(function.node) if isinstance(n, ast.Return) and n.value)
        values = (ScopedNode(function.module, function.node, value).follow() for value in returned)
        return any(self._is_crew(v.module, v.node, function) for v in values)

    def _is_crew(
        self, module: SourceFile, value: ast.AST, within: TopLevelDefinition | None = None
    ) -> bool:
        """Return whether an expression is a call that creates a crew or a flow."""
        if not isinstance(value, ast.Call):
            return False
        if value in constructor_calls(module, value, *_BUILDERS):
            return True
        return any(
            inherits(d, "Flow")
            if d.name == last_name(value) and isinstance(d.node, ast.ClassDef)
            else d is not within and last_name(value) in (d.name, "crew") and self._builds(d)
            for d in module.uses(value.func)
        )


def _builds(definition: TopLevelDefinition) -> bool:
    return (
        bool(constructor_calls(definition.module, definition.node, *_BUILDERS))
        or inherits(definition, "Flow")
        or inherits(definition, "Crew")
    )


def _is_web_app(definition: TopLevelDefinition) -> bool:
    """Return whether this is a web app's script, or a function like `main()` that draws a page."""
    if isinstance(definition.node, Function):
        return not parameters(definition.node) and web_apps.draws_page(definition)
    return not definition.name and web_apps.serves_web(definition.module)


def needs_page(definition: TopLevelDefinition) -> bool:
    """Return whether this can be started only by drawing the page that it is part of."""
    is_object = isinstance(definition.node, ast.expr)
    return _is_web_app(definition) or (is_object and web_apps.draws_page(definition))


def _names_in(node: ast.AST) -> set[str]:
    return {last_name(n) for n in walk(node) if isinstance(n, ast.Name | ast.Attribute)}


def _runners(modules: list[SourceFile]) -> set[str]:
    """Return the bare names of the functions and methods that lead to a kickoff."""
    callers: dict[str, list[str]] = {}
    for module in modules:
        for node in module.nodes:
            if isinstance(node, Function):
                for word in _names_in(node):
                    callers.setdefault(word, []).append(node.name)
    return set(closure(KICKOFFS, lambda name: callers.get(name, []))) - {"__init__"}
