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
from evaluator.report.model import CheckRecord, Report, TrialRecord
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


class Simulation:
    """A suite of so many cases on the default settings, with the history that its nights leave."""

    def __init__(self, cases: int, seed: int, *, critical: bool = False) -> None:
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
        asyncio.run(schedule(cases, _SimulatedRunner(crew, self.random)))
        started_at = (_FIRST_NIGHT + timedelta(days=self._nights)).isoformat()
        return summarise(plan, cases, Report(tier="", verdict="error", started_at=started_at))


class _SimulatedRunner:
    """Draws each trial's outcome at random, in place of running a crew."""

    def __init__(self, crew: SimulatedCrew, draws: random.Random) -> None:
        self._crew, self._random = crew, draws
        self._controls: set[CaseProgress] = set()

    async def replay(self, case: CaseProgress) -> None:
        if self._crew.is_unchanged:
            case.add(TrialRecord(number=1, outcome="pass", replayed=True, trace="", seconds=0))

    async def run_batch(self, case: CaseProgress, size: int) -> bool:
        crew, planned = self._crew, case.planned
        rates = crew.base_rates if case in self._controls and crew.base_rates else crew.rates
        for _ in range(size):
            failed = [
                (each.fingerprint, each.critical)
                for each in planned.expect
                if self._random.random()
                < (crew.violations if each.critical else 1 - rates[planned.index])
            ]
            case.add(_trial(case.next_number(), tuple(failed)))
        return True

    def case_decided(self, case: CaseProgress) -> None:
        """Nothing is shown."""

    @contextlib.asynccontextmanager
    async def open_base(self, cases: Sequence[CaseProgress]) -> AsyncIterator[BaseCases | None]:
        twins = {case: CaseProgress(case.planned) for case in cases}
        self._controls = set(twins.values())
        yield BaseCases("base", twins) if self._crew.base_rates else None


@functools.cache
def _trial(number: int, failed: tuple[tuple[str, bool], ...]) -> TrialRecord:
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
        checks=checks,
    )


def tau_bench_rates() -> list[float]:
    """Return GPT-4o's pass rate on each of tau-bench's airline tasks."""
    rewards = defaultdict(list)
    with TAU_BENCH.open(newline="") as file:
        for row in csv.DictReader(file):
            rewards[row["task_id"]].append(float(row["reward"]))
    return [fmean(each) for each in rewards.values()]
