"""Reachability in a directed graph that is given as a function. All of it takes linear time."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)
Neighbours = Callable[[T], Iterable[T]]


def closure(start: Iterable[T], neighbours: Neighbours[T]) -> list[T]:
    """Return the start items and everything that they reach, in breadth-first order."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for item in found:
        for neighbour in neighbours(item):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def leads_to(is_goal: Callable[[T], object], neighbours: Neighbours[T]) -> Callable[[T], bool]:
    """Return a function that says whether an item is a goal or can reach one.

    The function remembers its work, so no item is examined twice.
    """
    known: dict[T, bool] = {}

    def leads(start: T) -> bool:
        before: dict[T, list[T]] = {}

        def onward(item: T) -> list[T]:
            after = [] if item in known else list(neighbours(item))
            for neighbour in after:
                before.setdefault(neighbour, []).append(item)
            return after

        met = closure([start], onward)
        goals = (item for item in met if (known[item] if item in known else is_goal(item)))
        leading = set(closure(goals, lambda item: before.get(item, [])))
        known.update((item, item in leading) for item in met)
        return known[start]

    return leads


def outermost(items: Sequence[T], neighbours: Neighbours[T]) -> list[T]:
    """Return the items that no other item reaches. Items in a cycle count as one item."""
    tops = set(_unreached(reversed(_unreached(items, neighbours)), neighbours))
    return list(filter(leads_to(tops.__contains__, neighbours), dict.fromkeys(items)))


def _unreached(items: Iterable[T], neighbours: Neighbours[T]) -> list[T]:
    """Return the items that no earlier item reaches."""
    found: list[T] = []
    seen: set[T] = set()
    for item in items:
        if item not in seen:
            found.append(item)
            seen.update(closure([item], lambda at: (n for n in neighbours(at) if n not in seen)))
    return found
