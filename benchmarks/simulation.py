"""A default branch and its pull requests, in which only the outcome of each trial is simulated.

The suite is planned, scheduled, gated, recorded and compared by crewgate's own code.
"""

import asyncio
import contextlib
import csv
import dataclasses
import functools
import json
import random
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from evaluator.history.archive import History
from evaluator.history.records import RunRecord
from evaluator.history.trigger import Trigger
from evaluator.options import RunOptions
from evaluator.plan import Plan, make_plan
from evaluator.plan.gates import with_baselines
from evaluator.replay.selection import SAMPLE_SIZE
from evaluator.report.model import CheckRecord, Report, TrialRecord, UsageTotals
from evaluator.run.case_progress import CaseProgress
from evaluator.run.scheduler import BaseCases, schedule
from evaluator.run.summary import summarise
from evaluator.secrets import Redactor
from evaluator.verdicts.review import reviewed

TAU_BENCH = Path(__file__).parents[2] / "shared/data/tau-bench/gpt-4o-airline.csv"

_FIRST_NIGHT = datetime(2026, 1, 1, tzinfo=UTC)
_PULL_REQUEST = Trigger(proposal=True)


@dataclasses.dataclass(frozen=True)
class SimulatedCrew:
    """The chance that each case passes, on the code under test and on its base commit."""

    rates: Sequence[float]
    base_rates: Sequence[float] | None = None
    """Without these, no control run is possible."""
    is_unchanged: bool = False
    """Whether every case's replay passes."""
    violations: float = 0
    """The chance that a trial of the first case fails its critical check."""
    early_share: float = 1
    """The share of their usual rate that the earlier agents keep today, on either commit."""


@dataclasses.dataclass
class RecordedStarts:
    """Whether the earlier agents did their part, in each trial that the last night recorded."""

    early_rate: float
    is_used: bool = False
    """Whether pull requests reuse them. If not, every trial is drawn afresh."""
    samples: dict[int, list[tuple[bool, bool]]] = dataclasses.field(default_factory=dict)
    """For each case, whether each trial of its sample started well and whether it passed."""


class Simulation:
    """A suite of so many cases on the default settings, with the history that its nights leave."""

    def __init__(
        self, cases: int, seed: int, *, critical: bool = False, early_rate: float = 1
    ) -> None:
        """`early_rate` is the chance that the agents before the last one do their part.

        It is part of every pass rate, and no pull request changes it.
        """
        self.recordings = RecordedStarts(early_rate)
        self.random = random.Random(seed)
        self.runs: list[RunRecord] = []
        self._nights = 0
        self._gated: dict[str, Plan] = {}
        listed: list[dict[str, object]] = [{"name": f"case {number}"} for number in range(cases)]
        if critical:
            listed[0]["expect"] = [{"never": {"calls": "Refund"}, "critical": True}]
        suite = {"crew": "crew.py:crew", "expect": [{"output": {"contains": "done"}}]}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "crew.py").write_text("def crew(): ...\n")
            config = Path(folder, "crewgate.yaml")
            config.write_text(json.dumps(suite | {"cases": listed}))
            self._plans = {
                tier: make_plan(RunOptions(config=config, tier=tier), {})
                for tier in ("smoke", "nightly")
            }

    def start_again(self, nights: Sequence[Sequence[float]]) -> None:
        """Replace the history with one of these nights, each given as its cases' pass rates."""
        self.runs = []
        for rates in nights[:-2]:
            self.plain_night(rates)
        for rates in nights[-2:]:  # A false alarm in these would change the next baseline.
            self._keep(self.night(rates))

    def plain_night(self, rates: Sequence[float]) -> None:
        """Record a night without comparing it with earlier ones, which is several times quicker."""
        self._keep(self._trials(self._plans["nightly"], SimulatedCrew(rates)))

    def night(self, rates: Sequence[float]) -> Report:
        """Run the next night, and leave it out of the history."""
        return self._run("nightly", SimulatedCrew(rates), self._tonight)

    def pull_request(self, crew: SimulatedCrew) -> Report:
        """Run the smoke tier on a change."""
        return self._run("smoke", crew, _PULL_REQUEST)

    @property
    def _tonight(self) -> Trigger:
        return Trigger(default_branch=True, run=self._nights + 1)

    def _keep(self, report: Report) -> None:
        self.runs = [*self.runs[-34:], self._tonight.record(report)]
        self._nights += 1
        self._gated.clear()

    def _run(self, tier: str, crew: SimulatedCrew, trigger: Trigger) -> Report:
        past = History(runs=self.runs)
        if tier not in self._gated:
            plan = self._plans[tier]
            self._gated[tier] = with_baselines(plan, past, trigger, Redactor(), has_recordings=True)
        return reviewed(self._trials(self._gated[tier], crew), past, trigger)

    def _trials(self, plan: Plan, crew: SimulatedCrew) -> Report:
        cases = [CaseProgress(planned) for planned in plan.cases]
        runner = _SimulatedRunner(crew, self.random, self.recordings, records=not plan.tier.replay)
        asyncio.run(schedule(cases, runner))
        started_at = (_FIRST_NIGHT + timedelta(days=self._nights)).isoformat()
        return summarise(plan, cases, Report(tier="", verdict="error", started_at=started_at))


class _SimulatedRunner:
    """Draws each trial's outcome at random, in place of running a crew."""

    def __init__(
        self, crew: SimulatedCrew, draws: random.Random, starts: RecordedStarts, *, records: bool
    ) -> None:
        self._crew, self._random, self._starts, self._records = crew, draws, starts, records
        self._controls: set[CaseProgress] = set()
        self._unused: dict[CaseProgress, list[bool]] = defaultdict(list)
        self._trials: dict[CaseProgress, list[tuple[bool, bool]]] = defaultdict(list)

    async def replay(self, case: CaseProgress) -> None:
        """Follow the rules of `CaseReplay`, for a crew with one route that can pass."""
        if self._crew.is_unchanged:
            case.add(TrialRecord(number=1, outcome="pass", replayed=True, trace="", seconds=0))
            return
        sample = self._starts.samples.get(case.planned.index)
        if self._records or not (sample and self._starts.is_used):
            return
        is_in_turn, reuses = sample[0][1], case.planned.reuses_starts
        first = self._draw(case, started_well=True, is_reused=True)
        if is_in_turn or not reuses or first.outcome == "fail":
            case.add(first)
        if reuses:
            self._unused[case] = [started_well for started_well, _ in sample[is_in_turn:]]

    async def run_batch(self, case: CaseProgress, size: int) -> bool:
        unused, early_rate = self._unused[case], self._starts.early_rate * self._crew.early_share
        for _ in range(size):
            if is_reused := bool(unused):
                started_well = unused.pop(0)
            else:
                started_well = early_rate == 1 or self._random.random() < early_rate
            case.add(record := self._draw(case, started_well=started_well, is_reused=is_reused))
            self._trials[case].append((started_well, record.outcome == "pass"))
        return True

    def _draw(self, case: CaseProgress, *, started_well: bool, is_reused: bool) -> TrialRecord:
        crew, planned = self._crew, case.planned
        rates = crew.base_rates if case in self._controls and crew.base_rates else crew.rates
        rate = started_well * rates[planned.index] / self._starts.early_rate
        failed = [
            (each.fingerprint, each.critical)
            for each in planned.expect
            if self._random.random() < (crew.violations if each.critical else 1 - rate)
        ]
        return _trial(case.next_number(), tuple(failed), is_reused)

    def case_decided(self, case: CaseProgress) -> None:
        """Keep a night's sample, unless the case did not pass."""
        self._unused.pop(case, None)
        if self._records:
            is_kept = case.verdict().verdict == "pass"
            self._starts.samples[case.planned.index] = self._trials[case][: SAMPLE_SIZE * is_kept]

    @contextlib.asynccontextmanager
    async def open_base(self, cases: Sequence[CaseProgress]) -> AsyncIterator[BaseCases | None]:
        twins = {case: CaseProgress(case.planned) for case in cases}
        self._controls = set(twins.values())
        yield BaseCases("base", twins) if self._crew.base_rates else None


@functools.cache
def _trial(number: int, failed: tuple[tuple[str, bool], ...], is_reused: bool) -> TrialRecord:
    checks = [
        CheckRecord(check="output", outcome="fail", fingerprint=fingerprint, critical=critical)
        for fingerprint, critical in failed
    ]
    return TrialRecord(
        number=number,
        outcome="fail" if failed else "pass",
        trace="",
        trace_id="-",
        seconds=1,
        usage=UsageTotals(replayed_calls=int(is_reused)),
        checks=checks,
    )


def tau_bench_rates() -> list[float]:
    """Return GPT-4o's pass rate on each of tau-bench's airline tasks."""
    rewards = defaultdict(list)
    with TAU_BENCH.open(newline="") as file:
        for row in csv.DictReader(file):
            rewards[row["task_id"]].append(float(row["reward"]))
    return [fmean(each) for each in rewards.values()]
