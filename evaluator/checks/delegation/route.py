"""The `route` check, on which agents and steps ran and in what order."""

from collections.abc import Iterable
from typing import Self

from pydantic import model_validator

from evaluator.checks.base import Grade, NameReference, advise_one_never_each
from evaluator.checks.delegation.agents import DelegationCheck, describe_route, route_of
from evaluator.schema import TextList
from evaluator.text import listing
from evaluator.trace import Trace
from evaluator.trace.record import is_named


class RouteCheck(DelegationCheck):
    """Checks that these agents, steps or graph nodes ran in order. Others may run between them."""

    key = "route"
    shorthand = "order"

    order: TextList = ()
    """Names in the order that they started. An agent appears again when a handoff returns."""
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

    def _grade(self, trace: Trace) -> Grade:
        route = route_of(trace)
        # Sharing one iterator among all the names makes this a test for a subsequence.
        remaining = iter(route) if self.order else route
        holds = (any if self.includes_any else all)(
            any(is_named(trace, kind, name, wanted) for kind, name in remaining)
            for wanted in self._names
        )
        return Grade.of(holds, describe_route(trace))
