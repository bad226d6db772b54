"""Reads a CrewAI entry point in enough detail to write its first suite."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from evaluator.project import program_inputs, web_apps
from evaluator.project.crewai import crews, declarative, flows, inputs
from evaluator.project.crewai.constructs import (
    constructor_calls,
    decorated,
    flow_steps,
    inherits,
    is_crew_class,
)
from evaluator.project.crewai.discovery import files_using_crewai
from evaluator.project.crewai.graph import UsageGraph
from evaluator.project.crewai.members import sources_of
from evaluator.project.crewai.old_forms import oldest_form
from evaluator.project.documents import mappings, read_document, sequence, table
from evaluator.project.entry_points import EntryPoint
from evaluator.project.models_and_variables import with_models_and_variables
from evaluator.project.outline import EntryPointOutline
from evaluator.project.reachability import closure
from evaluator.project.source import SourceTree, TopLevelDefinition
from evaluator.project.streamlit_pages import PageActions, page_actions, uses_streamlit
from evaluator.project.syntax import Function, dotted, methods
from evaluator.project.values import ScopedNode
from evaluator.trace import Member


def outline(
    source: SourceTree, entry: EntryPoint, files: list[Path], members: Sequence[Member]
) -> EntryPointOutline:
    """Describe an entry point. `files` are searched for the inputs that the project gives it."""
    modules, documents = sources_of(source, entry)
    if entry.file.suffix == ".py":
        launchers = files_using_crewai(source, files)
        graph = UsageGraph(list(dict.fromkeys(launchers + modules)))
        found = _of_python(graph, source, entry, list(inputs.scopes(launchers)))
    else:
        found = _of_definition(entry.file)
    asking = sum("human_feedback" in each for f in documents for each in mappings(read_document(f)))
    found = replace(found, reviews=found.reviews + asking, old_form=oldest_form(modules))
    return with_models_and_variables(found, modules, documents, members)


def _of_definition(file: Path) -> EntryPointOutline:
    document = read_document(file)
    if declarative.is_flow(document):
        state = table(document, "state")
        required = sequence(table(state, "json_schema").get("required"))
        defaults = {name: value for name, value in table(state, "default").items() if value}
        found = flows.outline(flows.steps_in_document(document))
        return replace(found, inputs=dict.fromkeys(required) | defaults)
    if "role" in document:
        return _of_agent(document.get("role"))
    found = _of_crews([crews.from_definition(file)])
    return replace(found, inputs=found.inputs | table(document, "inputs"))


def _of_agent(role: Any) -> EntryPointOutline:
    roles = (role.strip(),) if isinstance(role, str) else ()
    return EntryPointOutline(
        inputs={"message": None}, route=roles, receives=tuple((r, "message") for r in roles)
    )


def _of_crews(found: list[crews.CrewSettings]) -> EntryPointOutline:
    """Describe some crews. With more than one, the route is unknown: other code decides it."""
    tasks = [task for crew in found for task, _ in crew.tasks]
    agents = [a for crew in found for a in (*crew.agents, *(agent for _, agent in crew.tasks))]
    outline = EntryPointOutline(
        inputs=dict.fromkeys(crews.placeholders(*tasks, *agents)),
        reviews=sum(task.get("human_input") is True for task in tasks),
        delegates=any(agent.get("allow_delegation") is True for agent in agents)
        or any(crew.manager is not None for crew in found),
    )
    if len(found) != 1 or not tasks:
        return outline
    outline = replace(outline, result_field=_text_field(tasks[-1].get("fields")))
    if found[0].manager is not None:
        return replace(outline, manager=str(found[0].manager.get("role", "")).strip() or None)
    sure = [
        (task, agent, agent["role"].strip())
        for task, agent in found[0].tasks
        if isinstance(agent.get("role"), str) and not {"async_execution", "condition"} & task.keys()
    ]
    told = [
        (role, name)
        for task, _, role in sure
        for name in crews.placeholders({"description": task.get("description")})
    ]
    return replace(
        outline,
        route=tuple(role for role, _ in groupby(role for _, _, role in sure)),
        receives=tuple(told[:1]),
    )


def _text_field(model: ScopedNode | None) -> str | None:
    lines = (n for n in getattr(model and model.node, "body", ()) if isinstance(n, ast.AnnAssign))
    return next((dotted(line.target) for line in lines if dotted(line.annotation) == "str"), None)


def _of_python(
    graph: UsageGraph, source: SourceTree, entry: EntryPoint, users: list[ScopedNode]
) -> EntryPointOutline:
    module = source.module(entry.file)
    name, _, method = entry.name.partition(".")
    definition = module.lookup(name) if name else graph.script(module)
    if definition is None:
        return EntryPointOutline()
    if constructor_calls(definition.module, definition.node, "Agent")[:1] == [definition.node]:
        agent = crews.agent_settings(
            ScopedNode(definition.module, definition.node, definition.node)
        )
        return _of_agent(agent.get("role"))
    definitions = closure([definition], graph.uses)
    reached = [ScopedNode(d.module, d.node, d.node) for d in definitions]
    found = _of_crews(
        [
            crews.from_call(c, call)
            for c in reached
            for call in constructor_calls(c.module, c.node, "Crew")
        ]
    )
    flow = next((d for d in definitions if inherits(d, "Flow")), None)
    if flow:
        found = _of_flow(flow, found)
        kickoff = inputs.state_inputs(flow, users)
    else:
        kickoff = inputs.crew_inputs(found.inputs, reached, users)
    given = _inputs(graph, definition, method, kickoff, users)
    is_page, page = not name and uses_streamlit(module), PageActions()
    if is_page:
        page = page_actions(list(dict.fromkeys(d.module for d in definitions)), graph.runs)
        given = page.inputs or given
    return replace(
        found,
        inputs=given,
        uploads=page.uploads,
        receives=tuple(pair for pair in found.receives if pair[1] in given),
        result_field=None if graph.calls_kickoff_itself(definition, method) else found.result_field,
        prompts=tuple(prompt for code in reached for prompt in program_inputs.prompts(code)),
        args=tuple(argument for code in reached for argument in program_inputs.arguments(code)),
        draws_page=not is_page and web_apps.draws_page(definition),
    )


def _of_flow(flow: TopLevelDefinition, inner: EntryPointOutline) -> EntryPointOutline:
    return replace(
        flows.outline(flows.steps_in_python(flow)),
        reviews=inner.reviews
        + sum(decorated(flow.module, s, "human_feedback") for s in flow_steps(flow)),
        delegates=inner.delegates,
    )


def _inputs(
    graph: UsageGraph,
    definition: TopLevelDefinition,
    method: str,
    kickoff: dict[str, Any],
    users: list[ScopedNode],
) -> dict[str, Any]:
    """Return the parameters, then the kickoff inputs that the entry point does not compute."""
    node, module = definition.node, definition.module
    own = methods(node)
    functions = [(own.get("__init__"), definition.name), (own.get(method), method)]
    if isinstance(node, Function):
        functions = [(node, definition.name)]
    taken: dict[str, Any] = {}
    if isinstance(node, ast.ClassDef) and not (
        is_crew_class(definition) or inherits(definition, "Flow")
    ):
        taken = inputs.required_fields(definition)
    for function, name in functions:
        if function:
            taken |= inputs.arguments_of(module, function, name, users)
    if "inputs" in taken:
        del taken["inputs"]
    elif graph.calls_kickoff_itself(definition, method):
        fixed = inputs.kickoff_inputs(ScopedNode(module, node, node))
        kickoff = {name: value for name, value in fixed.items() if value and name in kickoff}
    return taken | {name: value for name, value in kickoff.items() if taken.get(name) is None}
