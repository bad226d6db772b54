"""Decides which trials to run next, until every case has its verdict.

It knows nothing of sandboxes or models, so the benchmarks can drive it with simulated trials.
"""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from evaluator.report.model import ControlRecord
from evaluator.run.case_progress import CaseProgress
from evaluator.verdicts import pool
from evaluator.verdicts.baseline_gate import BaselineGate
from evaluator.verdicts.case import can_use_more_trials
from evaluator.verdicts.control import control_outcome, next_control_size


@dataclass(frozen=True)
class BaseCases:
    """The base commit's own version of each case that a change has left the same."""

    commit: str
    cases: dict[CaseProgress, CaseProgress]


class TrialRunner(Protocol):
    """Runs the trials that the scheduler asks for, and adds each to its case."""

    async def replay(self, case: CaseProgress) -> None:
        """Run one trial against the case's recording, if it has one."""

    async def run_batch(self, case: CaseProgress, size: int) -> bool:
        """Run so many live trials together. Return False if the case can have no more."""

    def case_decided(self, case: CaseProgress) -> None:
        """Take note that the gate wants no more trials of the case."""

    def open_base(
        self, cases: Sequence[CaseProgress]
    ) -> AbstractAsyncContextManager[BaseCases | None]:
        """Get ready to run these cases on the base commit, or yield None if that is impossible."""


async def schedule(cases: Sequence[CaseProgress], runner: TrialRunner) -> None:
    """Run each case until its gate decides, then compare the failures with the base commit."""
    async with asyncio.TaskGroup() as group:
        for case in cases:
            group.create_task(_decide(case, runner))
    suspects = [case for case in cases if _needs_control(case)]
    if not (wanted := list(dict.fromkeys([*suspects, *_fallen_together(cases)]))):
        return
    # The pooled cases change if a control run excuses a failure, so any of them may be wanted.
    async with runner.open_base([*wanted, *filter(_is_pooled, cases)]) as base:
        if not base:
            return
        async with asyncio.TaskGroup() as group:
            for case in filter(base.cases.__contains__, suspects):
                group.create_task(_compare_with_base(case, base, runner))
        fallen = _fallen_together(cases)
        async with asyncio.TaskGroup() as group:
            for case in filter(base.cases.__contains__, fallen):
                size = pool.control_trials_for_each(len(fallen))
                group.create_task(_grow_both(case, base, size, runner))


async def _decide(case: CaseProgress, runner: TrialRunner) -> None:
    await runner.replay(case)
    while (wanted := case.wanted) and await runner.run_batch(case, wanted):
        pass
    runner.case_decided(case)


def _needs_control(case: CaseProgress) -> bool:
    """A critical failure is never excused, and a failed replay alone has no rate to compare."""
    is_failing = case.verdict().verdict in ("fail", "known") and case.planned.can_block
    return is_failing and bool(case.counts.graded) and not case.critical_failure


def _is_pooled(case: CaseProgress) -> bool:
    gate = case.planned.gate
    is_sequential = isinstance(gate, BaselineGate) and gate.rule == "baseline"
    return is_sequential and case.planned.can_block and bool(case.counts.graded)


def _fallen_together(cases: Sequence[CaseProgress]) -> list[CaseProgress]:
    """Return the cases that do not fail alone, if together they are below their baselines."""
    pairs = {
        case: (gate.baseline, case.counts.tally)
        for case in filter(_is_pooled, cases)
        if isinstance(gate := case.planned.gate, BaselineGate) and case.verdict().verdict != "fail"
    }
    return list(pairs) if pool.is_pooled_fall(pairs.values()) else []


async def _compare_with_base(case: CaseProgress, base: BaseCases, runner: TrialRunner) -> None:
    control = base.cases[case]
    while await _grow_both(case, base, next_control_size(control.counts), runner):
        gate, base_minimum = case.planned.gate, control.planned.gate.minimum
        if outcome := control_outcome(
            gate, case.counts.beside_control, control.counts, base_minimum
        ):
            assert case.control
            case.control = case.control.model_copy(update={"outcome": outcome})
            return


async def _grow_both(case: CaseProgress, base: BaseCases, size: int, runner: TrialRunner) -> bool:
    """Bring the change and the control up to so many wholly live trials, and say whether they did.

    The change gets no more of them than its `trials.max`.
    """
    control, gate_counts = base.cases[case], case.counts.decided_on
    case.before_control = gate_counts
    try:
        async with asyncio.TaskGroup() as group:
            own = group.create_task(_grow(case, min(size, case.planned.gate.max_trials), runner))
            bases = group.create_task(_grow(control, size, runner))
    finally:
        counts = control.counts
        case.control = ControlRecord(
            commit=base.commit,
            passed=counts.passed,
            trials=counts.graded,
            errors=counts.errors,
            outcome=case.control.outcome if case.control else None,
            gate_counts=gate_counts,
        )
    return own.result() and bases.result()


async def _grow(case: CaseProgress, size: int, runner: TrialRunner) -> bool:
    while (missing := size - (case.counts.wholly_live or case.counts).graded) > 0:
        if not can_use_more_trials(case.planned.gate, case.counts):
            return False
        if not await runner.run_batch(case, missing):
            return False
    return True
