"""The `route` check, on which agents and steps ran and in what order."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, product
from typing import Self

from pydantic import model_validator

from evaluator.checks.base import Evidence, Grade, NameReference, advise_one_never_each
from evaluator.checks.delegation.agents import DelegationCheck
from evaluator.checks.delegation.stops import Stop, describe_route, route_of
from evaluator.schema import TextList
from evaluator.text import listing
from evaluator.trace import Trace
from evaluator.trace.record import is_named

_Place = tuple[int, Stop]
"""A stop, after its position in the route."""


class RouteCheck(DelegationCheck):
    """Checks that these agents, steps or graph nodes ran in order. Others may run between them.

    None may also run ahead of its turn, unless that run only asks a model, as a supervisor does.
    Two that ran side by side are in no order: they do not meet `order`, and under `never` they
    break it whichever started first. One that runs inside another comes after it.
    """

    key = "route"
    shorthand = "order"

    order: TextList = ()
    """Names in the order that they ran. An agent appears again when a handoff returns."""
    includes: TextList = ()
    """Names that all ran, in any order."""
    includes_any: TextList = ()
    """Names of which at least one ran, such as the last steps of a flow's branches."""

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if sum(map(bool, (self.order, self.includes, self.includes_any))) != 1:
            raise ValueError(
                "give a list of names in order, or `includes` or `includes_any` with a list"
            )
        return self

    @property
    def _names(self) -> tuple[str, ...]:
        return self.order + self.includes + self.includes_any

    @property
    def looks_for_event(self) -> bool:
        return True

    def expectation(self, to: str) -> str:
        if self.order:
            return f"the route {to} take {' → '.join(self.order)}"
        names = listing(self.includes) or listing(self.includes_any, "or")
        return f"the route {to} include {names}"

    def references(self) -> Iterable[NameReference]:
        return [(("agent", "step"), name) for name in self._names]

    def why_not_under_never(self) -> str | None:
        return advise_one_never_each("includes", self.includes)

    async def forbid(self, evidence: Evidence) -> Grade:
        if unseen := evidence.no_agents_seen:
            return unseen
        trace = evidence.trace
        if not self.order:
            return self._includes(trace, self._places(trace)).reversed()
        places = self._places(trace)
        if _has_chain(places, _starts_later):
            return Grade("pass", describe_route(trace)).reversed()
        # With a repeated name, one stop could stand on both sides of another that ran beside it.
        is_raced = len(set(self.order)) == len(self.order) and _has_chain(places, _may_follow)
        return Grade.of(is_raced, _describe(trace, places if is_raced else [])).reversed()

    def _grade(self, trace: Trace) -> Grade:
        places = list(map(partial(_of_the_kind_meant, trace), self._names, self._places(trace)))
        if not self.order:
            return self._includes(trace, places)
        if not _has_chain(places, _follows):
            return Grade("fail", _describe(trace, places))
        for turn, name in enumerate(self.order):
            if _also_ran_early(trace, places[turn], places[:turn]):
                early = f"{name} also ran before {self.order[turn - 1]} had."
                remedy = "If it may, list it there too."
                return Grade("fail", f"{describe_route(trace)} {early} {remedy}")
        return Grade("pass", describe_route(trace))

    def _includes(self, trace: Trace, places: list[list[_Place]]) -> Grade:
        return Grade.of((any if self.includes_any else all)(places), describe_route(trace))

    def _places(self, trace: Trace) -> list[list[_Place]]:
        """Return, for each of the check's names, where it stands in the route."""
        route = list(enumerate(route_of(trace)))
        return [
            [
                (position, stop)
                for position, stops in route
                if is_named(trace, stops[0].kind, stops[0].name, name)
                for stop in stops
            ]
            for name in self._names
        ]


def _of_the_kind_meant(trace: Trace, name: str, places: list[_Place]) -> list[_Place]:
    """Where a step `reviewer` and an agent `Reviewer` both exist, the exact spelling decides."""
    fitting = [m for m in trace.members if m.kind in ("agent", "step") and m.answers_to(name)]
    others = [m for m in fitting if m.name != name]
    kinds = {m.kind for m in fitting if m.name == name}
    return [place for place in places if not (kinds and others) or place[1].kind in kinds]


def _has_chain(places: list[list[_Place]], leads: Callable[[_Place, _Place], bool]) -> bool:
    """Return whether one place can be taken from each list, so that each leads to the next."""
    reached = places[0]
    for choices in places[1:]:
        reached = [then for then in choices if any(leads(first, then) for first in reached)]
    return bool(reached)


def _also_ran_early(trace: Trace, own: list[_Place], earlier: list[list[_Place]]) -> bool:
    """Return whether a name that the list has not had before acted ahead of the name before it.

    An agent that hands work to a coworker, and takes it up again afterwards, has to start first.
    """
    if not earlier or own in earlier:
        return False
    return not all(
        any(_follows(before, place) or place[1].encloses(before[1]) for before in earlier[-1])
        or _only_asked_a_model(trace, place[1])
        for place in own
    )


def _only_asked_a_model(trace: Trace, stop: Stop) -> bool:
    """Return whether a run did no more than a supervisor's choice or a first draft does."""
    inside = list(trace.descendants(stop.spans[-1]))
    acted = any(span.kind == "request" or (span.kind == "tool" and span.runs) for span in inside)
    return not acted and any(span.kind == "model" for span in inside)


def _starts_later(first: _Place, then: _Place) -> bool:
    """The repeats of a name share a position, and count apart only if each is a run of its own."""
    if first[0] != then[0]:
        return first[0] < then[0]
    return first[1].start < then[1].start and not first[1].encloses(then[1])


def _follows(first: _Place, then: _Place) -> bool:
    is_done = first[1].spans[-1].status != "unfinished" or first[1].encloses(then[1])
    return is_done and _starts_later(first, then) and not first[1].ran_beside(then[1])


def _may_follow(first: _Place, then: _Place) -> bool:
    return _starts_later(first, then) or first[1].ran_beside(then[1])


def _describe(trace: Trace, places: list[list[_Place]]) -> str:
    """Describe the route, and why the first neighbours among `places` were in no order."""
    for neighbours in pairwise(places):
        for (_, first), (_, then) in product(*neighbours):
            if first.name != then.name and first.ran_beside(then):
                beside = f"{first.name} and {then.name} ran side by side, in no fixed order."
                return f"{describe_route(trace)} {beside}"
            if first.spans[-1].status == "unfinished" and trace.ending == "finished":
                return f"{describe_route(trace)} {first.name} never finished."
    return describe_route(trace)
