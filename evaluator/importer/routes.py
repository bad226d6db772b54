"""Groups many recorded runs by their route, and finds the routes that a suite does not cover."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evaluator.checks.calls import CallsCheck
from evaluator.checks.delegation.delegates import DelegatesCheck
from evaluator.checks.delegation.route import RouteCheck
from evaluator.importer.runs import RecordedRun
from evaluator.suite import Case
from evaluator.trace.names import name_key


class Route(NamedTuple):
    """The agents that took over from the first one, and the tools that ran, in any order."""

    later_agents: frozenset[str]
    tools: frozenset[str]


def by_route(runs: Iterable[RecordedRun]) -> dict[Route, list[RecordedRun]]:
    """Return the runs that took each route, with the commonest route first."""
    groups = defaultdict(list)
    for run in runs:
        receivers = [handoff.receiver for handoff in run.handoffs]
        groups[_route([*run.agents[1:], *receivers], run.tools)].append(run)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def route_expected_by(case: Case) -> Route:
    """Return the route that a case's `route`, `delegates` and `calls` checks require."""
    agents: list[str] = []
    tools = []
    for check in (expectation.check for expectation in case.expect if not expectation.never):
        if isinstance(check, RouteCheck):
            agents += (check.order or check.includes)[1:]
        elif isinstance(check, DelegatesCheck) and check.to:
            agents.append(check.to)
        elif isinstance(check, CallsCheck) and (not check.times or check.times.min):
            tools.append(check.tool)
    return _route(agents, tools)


def banned_by(case: Case) -> set[str]:
    """Return the keys of the tools and the receiving agents that a case's `never` checks name."""
    bans = [expectation.check for expectation in case.expect if expectation.never]
    tools = (ban.tool for ban in bans if isinstance(ban, CallsCheck))
    agents = (ban.to for ban in bans if isinstance(ban, DelegatesCheck) and ban.to)
    return set(map(name_key, (*tools, *agents)))


def _route(agents: Sequence[str], tools: Sequence[str]) -> Route:
    return Route(frozenset(map(name_key, agents)), frozenset(map(name_key, tools)))
