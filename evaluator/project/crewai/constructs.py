"""Recognises CrewAI's classes and decorators in source code."""

import ast

from evaluator.project.source import SourceFile, TopLevelDefinition, bases, lineage
from evaluator.project.syntax import Function, calls, methods

KICKOFFS = frozenset(
    {"kickoff", "kickoff_async", "akickoff"}
    | {"kickoff_for_each", "kickoff_for_each_async", "akickoff_for_each"}
)


def crewai_name(module: SourceFile, node: ast.AST) -> str:
    """Return CrewAI's own name for an expression, such as `Crew`, whatever it was imported as.

    The result is empty for anything that does not come from CrewAI.
    """
    origin = module.origin(node)
    starred = any(star.startswith("crewai.") and star.endswith("*") for star in module.imports)
    if origin.startswith(("crewai.", "crewai_tools.")) or (starred and "." not in origin):
        return origin.rpartition(".")[2]
    return ""


def constructor_calls(module: SourceFile, node: ast.AST, *kinds: str) -> list[ast.Call]:
    """Return the calls in this code to any of the CrewAI constructors named in `kinds`."""
    if not any(origin.startswith("crewai") for origin in module.imports.values()):
        return []
    named = (call for call in calls(node) if not isinstance(call.func, ast.Call))
    return [call for call in named if crewai_name(module, call.func) in kinds]


def decorated(module: SourceFile, node: ast.AST, *names: str) -> bool:
    """Return whether the node has one of these CrewAI decorators."""
    return any(crewai_name(module, mark) in names for mark in getattr(node, "decorator_list", ()))


def is_crew_class(definition: TopLevelDefinition) -> bool:
    return decorated(definition.module, definition.node, "CrewBase")


def inherits(definition: TopLevelDefinition, name: str) -> bool:
    """Return whether a class inherits, at any depth, from the CrewAI class of this name."""
    ancestors = lineage(definition)
    return any(crewai_name(d.module, base) == name for d in ancestors for base in bases(d))


def flow_steps(definition: TopLevelDefinition) -> list[Function]:
    """Return a flow's `@start`, `@listen` and `@router` methods."""
    marks = ("start", "listen", "router")
    return [m for m in methods(definition.node).values() if decorated(definition.module, m, *marks)]
