"""How CrewAI's classes and decorators show in source code."""

import ast

from evaluator.project.source import Module, TopLevelDefinition, bases, lineage
from evaluator.project.syntax import Function, calls, methods

KICKOFFS = frozenset(
    {"kickoff", "kickoff_async", "akickoff"}
    | {"kickoff_for_each", "kickoff_for_each_async", "akickoff_for_each"}
)


def crewai_name(module: Module, node: ast.AST) -> str:
    """`Crew` for `Crew(...)` under any alias, and nothing for a name that is not CrewAI's."""
    origin = module.origin(node)
    starred = any(star.startswith("crewai.") and star.endswith("*") for star in module.imports)
    if origin.startswith(("crewai.", "crewai_tools.")) or (starred and "." not in origin):
        return origin.rpartition(".")[2]
    return ""


def constructor_calls(module: Module, node: ast.AST, *kinds: str) -> list[ast.Call]:
    """The places where this code calls one of CrewAI's constructors."""
    if not any(origin.startswith("crewai") for origin in module.imports.values()):
        return []
    named = (call for call in calls(node) if not isinstance(call.func, ast.Call))
    return [call for call in named if crewai_name(module, call.func) in kinds]


def decorated(module: Module, node: ast.AST, *names: str) -> bool:
    return any(crewai_name(module, mark) in names for mark in getattr(node, "decorator_list", ()))


def is_crew_class(definition: TopLevelDefinition) -> bool:
    return decorated(definition.module, definition.node, "CrewBase")


def inherits(definition: TopLevelDefinition, name: str) -> bool:
    ancestors = lineage(definition)
    return any(crewai_name(d.module, base) == name for d in ancestors for base in bases(d))


def flow_steps(definition: TopLevelDefinition) -> list[Function]:
    marks = ("start", "listen", "router")
    return [m for m in methods(definition.node).values() if decorated(definition.module, m, *marks)]
