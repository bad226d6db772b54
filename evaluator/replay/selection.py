"""Chooses which of a night's trials go into a case's recording."""

import hashlib
import json

from evaluator.replay.recording import RecordedTrial
from evaluator.trace import Trace

SAMPLE_SIZE = 8
"""The first this many graded trials are kept, whether or not they passed."""
MOST_ROUTES = 8
"""A passing trial is kept for each of up to this many routes."""

_ROUTE_KINDS = ("step", "agent", "handoff", "tool")


def route_of(trace: Trace) -> str:
    """Return a fingerprint of which steps, agents, handoffs and tools ran, and how each ended.

    Their order and number are ignored, or a crew would have as many routes as trials.
    """
    spans = (span for span in trace.spans if span.kind in _ROUTE_KINDS)
    parts = sorted({(span.kind, span.name, span.agent or "", span.status) for span in spans})
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


class TrialSelector:
    """Keeps a fair sample of one case's trials, and the earliest one that passed on each route.

    Trials are chosen by their number, because failures finish sooner than passes.
    """

    def __init__(self) -> None:
        self._trials: dict[int, RecordedTrial | None] = {}

    def add(self, number: int, trial: RecordedTrial | None) -> None:
        """Consider a graded trial. None stands for one that could not be recorded."""
        self._trials[number] = trial
        wanted = {*self._sample_numbers(), *self._route_numbers()}
        self._trials = {number: self._trials[number] for number in wanted}

    def chosen(self) -> list[RecordedTrial]:
        """Return the trials to store, those that stand for a route first. It may be empty."""
        routes, sample = self._route_numbers(), self._sample_numbers()
        if not routes:
            return []
        if not all(self._trials[number] for number in sample):
            sample = []  # The trials that could be recorded may be the better ones.
        positions = {number: position for position, number in enumerate(sample)}
        return [
            trial.model_copy(update={"position": positions.get(number)})
            for number in dict.fromkeys([*routes, *sample])
            if (trial := self._trials[number])
        ]

    def _sample_numbers(self) -> list[int]:
        return sorted(self._trials)[:SAMPLE_SIZE]

    def _route_numbers(self) -> list[int]:
        earliest: dict[str, int] = {}
        for number in sorted(self._trials):
            if (trial := self._trials[number]) and trial.can_pass_a_case:
                earliest.setdefault(trial.route, number)
        return list(earliest.values())[:MOST_ROUTES]
