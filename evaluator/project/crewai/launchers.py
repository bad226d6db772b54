"""Looks beneath an entry point that would do more in a trial than run the crew.

A launcher may send real messages around its kickoff, and a web handler needs a request or a page
that a trial does not have. The crew, flow or function that they start is a better entry point.
"""

from dataclasses import dataclass
from pathlib import Path

from evaluator.project import web_apps
from evaluator.project.crewai.discovery import files_using_crewai
from evaluator.project.crewai.graph import UsageGraph, needs_page
from evaluator.project.crewai.members import sources_of, tool_name
from evaluator.project.entry_points import EntryPoint
from evaluator.project.reachability import closure
from evaluator.project.side_effects import SideEffect, side_effects
from evaluator.project.source import SourceTree, TopLevelDefinition
from evaluator.project.streamlit_pages import uses_streamlit
from evaluator.project.syntax import methods


@dataclass(frozen=True, kw_only=True)
class EntryPointReview:
    """What an entry point does besides running the crew, and what could be started instead."""

    is_web_handler: bool = False
    own_effects: tuple[SideEffect, ...] = ()
    """The side effects that starting something beneath the entry point would avoid."""
    all_effects: tuple[SideEffect, ...] = ()
    """Every side effect outside a tool. A stub cannot replace these."""
    beneath: tuple[EntryPoint, ...] = ()
    """The crews, flows and functions that the entry point starts."""

    @property
    def is_worth_avoiding(self) -> bool:
        return self.is_web_handler or bool(self.own_effects)


def _is_tool(definition: TopLevelDefinition) -> bool:
    """Return whether this is a tool of any library, or a class that groups `@tool` methods."""
    own = methods(definition.node)
    inner = (TopLevelDefinition(definition.module, name, node) for name, node in own.items())
    return "_run" in own or any(map(tool_name, (definition, *inner)))


def review(source: SourceTree, entry: EntryPoint, files: list[Path]) -> EntryPointReview:
    """Review a Python entry point. `files` are the project's files, without its tests."""
    if entry.file.suffix != ".py":
        return EntryPointReview()
    modules, _ = sources_of(source, entry)
    graph = UsageGraph(list(dict.fromkeys(files_using_crewai(source, files) + modules)))
    module = source.module(entry.file)
    start = module.lookup(entry.name.partition(".")[0]) if entry.name else graph.script(module)
    if start is None:
        return EntryPointReview()

    def outside_tools(definition: TopLevelDefinition) -> list[TopLevelDefinition]:
        return [used for used in graph.uses(definition) if not _is_tool(used)]

    is_drawn = not entry.name and uses_streamlit(module)  # A trial can visit such a page.
    needs_web = web_apps.draws_page(start) or web_apps.handles_requests(start)
    inner = [each for each in graph.started_by(start) if not (is_drawn and needs_page(each))]
    everything = closure([start], outside_tools)
    own = closure([start], lambda d: [used for used in outside_tools(d) if used not in inner])
    return EntryPointReview(
        is_web_handler=needs_web and not is_drawn,
        own_effects=tuple(side_effects(own)),
        all_effects=tuple(dict.fromkeys(side_effects(everything))),
        beneath=tuple(
            graph.entries([each for each in inner if start not in closure([each], graph.uses)])
        ),
    )
