"""Works out which steps a flow always runs, and which steps its branches end at.

CrewAI ends a flow without an error when a router returns a label that no step listens to, or when
an `and_` can never be met. Only a check on the steps that ran can tell that from a real end.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from evaluator.project.crewai.constructs import crewai_name, flow_steps
from evaluator.project.documents import mappings, sequence, table
from evaluator.project.outline import EntryPointOutline
from evaluator.project.reachability import closure
from evaluator.project.source import TopLevelDefinition
from evaluator.project.syntax import Function, calls, keyword, last_name, walk
from evaluator.project.values import ScopedNode


@dataclass(frozen=True, kw_only=True)
class FlowStep:
    """One method of a flow, with the events that start it and those that it can raise."""

    name: str
    is_start: bool
    triggers: tuple[str, ...]
    """The steps and router labels that it listens to."""
    needs_all: bool
    """Whether its condition has an `and_`, so that one trigger may not be enough."""
    is_router: bool
    labels: tuple[str, ...]
    """The labels that the source shows a router returning. It may compute others."""


def steps_in_python(flow: TopLevelDefinition) -> list[FlowStep]:
    """Read the decorated methods of a `Flow` class."""
    return [_python_step(ScopedNode(flow.module, step, step), step) for step in flow_steps(flow)]


def _python_step(code: ScopedNode, method: Function) -> FlowStep:
    marks = {crewai_name(code.module, mark): mark for mark in method.decorator_list}
    conditions = [
        argument
        for mark in method.decorator_list
        if crewai_name(code.module, mark) in ("start", "listen", "router")
        for argument in getattr(mark, "args", ())
    ]
    feedback = marks.get("human_feedback")
    emit = keyword(feedback, "emit") if isinstance(feedback, ast.Call) else None
    results = [n.value for n in walk(method) if isinstance(n, ast.Return) and n.value]
    values = (
        code.at(n).literal() for result in ([emit] if emit else results) for n in walk(result)
    )
    return FlowStep(
        name=method.name,
        is_start="start" in marks,
        triggers=tuple(name for each in conditions for name in _triggers(code.at(each))),
        needs_all=any(last_name(call) == "and_" for each in conditions for call in calls(each)),
        is_router="router" in marks or emit is not None,
        labels=tuple(value for value in values if isinstance(value, str)),
    )


def _triggers(condition: ScopedNode) -> Iterator[str]:
    if isinstance(condition.node, ast.Call):
        for argument in condition.node.args:
            yield from _triggers(condition.at(argument))
    else:
        yield condition.template() or last_name(condition.node)


def steps_in_document(document: dict[str, Any]) -> list[FlowStep]:
    """Read the `methods` of a flow that is declared in YAML or JSON."""
    return [_declared_step(str(k), table(v)) for k, v in table(document, "methods").items()]


def _declared_step(name: str, step: dict[str, Any]) -> FlowStep:
    conditions = [step.get("start"), step.get("listen")]
    nested = list(mappings(conditions))
    conditions += [item for each in nested for items in each.values() for item in sequence(items)]
    asked = sequence(table(step, "human_feedback").get("emit"))
    return FlowStep(
        name=name,
        is_start=bool(step.get("start")),
        triggers=tuple(each for each in conditions if isinstance(each, str)),
        needs_all=any("and" in each for each in nested),
        is_router=bool(step.get("router") or asked),
        labels=tuple(map(str, sequence(step.get("emit")) + asked)),
    )


def outline(steps: list[FlowStep]) -> EntryPointOutline:
    """Describe the steps that every complete run of the flow passes through."""
    certain = _always_run(steps)
    route = _chain(certain)
    endings = (_branch_ends(router, steps, certain) for router in certain if router.is_router)
    return EntryPointOutline(
        route=route,
        parallel_steps=tuple(step.name for step in certain if step.name not in route),
        endings=tuple(dict.fromkeys(filter(None, endings))),
    )


def _always_run(steps: list[FlowStep]) -> list[FlowStep]:
    """Return the steps that run whatever the routers decide."""
    starts = [step for step in steps if step.is_start]
    found = [step for step in starts if not step.triggers] or starts
    done: set[str] = set()
    for step in found:
        done.add(step.name)
        found += [each for each in steps if each not in found and _is_triggered(each, done)]
    return found


def _is_triggered(step: FlowStep, done: set[str]) -> bool:
    met = [trigger in done for trigger in step.triggers]
    return any(met) and (all(met) or not step.needs_all)


def _chain(certain: list[FlowStep]) -> tuple[str, ...]:
    """Return the first start step and the steps that follow one another from it."""
    chain = [step.name for step in certain[:1]]
    for step in certain[1:]:
        waits_for_all = step.needs_all or len(step.triggers) == 1
        if chain[-1] in step.triggers and waits_for_all:
            chain.append(step.name)
    return tuple(chain)


def _branch_ends(
    router: FlowStep, steps: list[FlowStep], certain: list[FlowStep]
) -> tuple[str, ...]:
    """Return the steps after a router that nothing listens to."""
    names = {step.name for step in steps}
    returned = {label for step in steps if step.is_router for label in step.labels}

    def follows(later: FlowStep, step: FlowStep) -> bool:
        if step.name in later.triggers:
            return later is not step
        # A label that no router is seen to return is computed, or misspelt, by one of them.
        unclaimed = set(later.triggers) - returned - (names - {later.name})
        return step.is_router and bool(unclaimed or set(step.labels) & set(later.triggers))

    def following(step: FlowStep) -> list[FlowStep]:
        return [later for later in steps if later not in certain and follows(later, step)]

    def is_last(step: FlowStep) -> bool:
        return not step.is_router and not any(follows(later, step) for later in steps)

    after = closure([router], following)
    return tuple(step.name for step in steps if step in after and is_last(step))
