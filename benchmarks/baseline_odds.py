"""The odds of the baseline, the paired test and drift, by seeded simulation.

Only the trials are simulated. The suite is read, gated, recorded and compared by crewgate itself.
"""

import argparse
import csv
import functools
import json
import random
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean

from benchmarks.targets import Figure, show
from evaluator.history.archive import History
from evaluator.history.drift import drift, trend_runs
from evaluator.history.records import RunRecord
from evaluator.history.trigger import Trigger
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.report.model import CheckRecord, Report, TrialRecord
from evaluator.run.case_progress import CaseProgress
from evaluator.run.summary import summarise
from evaluator.verdicts.review import reviewed

TAU_BENCH = Path(__file__).parents[2] / "shared/data/tau-bench/gpt-4o-airline.csv"
STEADY, FALLEN = [0.95] * 20, [0.8] * 20
PULL_REQUESTS = 5
"""Against each baseline."""

_FIRST_NIGHT = datetime(2026, 1, 1, tzinfo=UTC)


class Simulation:
    """A default branch, with a suite of so many cases on the default settings."""

    def __init__(self, cases: int, seed: int) -> None:
        self.random = random.Random(seed)
        self.runs: list[RunRecord] = []
        self._nights = 0
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "crew.py").write_text("def crew(): ...\n")
            suite = Path(folder, "crewgate.yaml")
            listed = [{"name": f"case {number}"} for number in range(cases)]
            expect = [{"output": {"contains": "done"}}]
            suite.write_text(
                json.dumps({"crew": "crew.py:crew", "expect": expect, "cases": listed})
            )
            self._plans = {
                tier: make_plan(RunOptions(config=suite, tier=tier), {})
                for tier in ("smoke", "nightly")
            }

    def start_again(self, rates: Sequence[float], nights: int) -> None:
        self.runs = []
        for _ in range(nights - 1):
            self.plain_night(rates)
        self.night(rates)  # A false alarm in the last night would shorten the next baseline.

    def night(self, rates: Sequence[float]) -> Report:
        report = reviewed(self._run("nightly", rates), History(runs=self.runs), self._tonight)
        self._keep(report)
        return report

    def plain_night(self, rates: Sequence[float]) -> None:
        """Recorded without being compared, which is several times quicker."""
        self._keep(self._run("nightly", rates))

    def pull_request(self, rates: Sequence[float]) -> Report:
        return reviewed(self._run("smoke", rates), History(runs=self.runs), Trigger(proposal=True))

    @property
    def _tonight(self) -> Trigger:
        return Trigger(default_branch=True, run=self._nights + 1)

    def _keep(self, report: Report) -> None:
        self.runs = [*self.runs[-34:], self._tonight.record(report)]
        self._nights += 1

    def _run(self, tier: str, rates: Sequence[float]) -> Report:
        plan = self._plans[tier]
        tallies = [CaseProgress(planned) for planned in plan.cases]
        for tally, rate in zip(tallies, rates, strict=True):
            check = tally.planned.expect[0].fingerprint
            while wanted := tally.wanted:
                for _ in range(wanted):
                    trial = _trial(len(tally.records) + 1, self.random.random() < rate, check)
                    tally.records.append(trial)
                    tally.outcomes[trial.outcome] += 1
        started_at = (_FIRST_NIGHT + timedelta(days=self._nights)).isoformat()
        return summarise(plan, tallies, Report(tier=tier, verdict="error", started_at=started_at))


@functools.cache
def _trial(number: int, passed: bool, fingerprint: str) -> TrialRecord:
    check = CheckRecord(
        check="output", outcome="pass" if passed else "fail", fingerprint=fingerprint
    )
    return TrialRecord(number=number, outcome=check.outcome, trace="", seconds=1, checks=[check])


def true_rates(path: Path) -> list[float]:
    rewards = defaultdict(list)
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            rewards[row["task_id"]].append(float(row["reward"]))
    return [fmean(each) for each in rewards.values()]


def pull_requests(rates: Sequence[float], baselines: int, seed: int) -> Iterator[Figure]:
    simulation = Simulation(len(rates), seed)
    sound = [index for index, rate in enumerate(rates) if rate == 1]
    red, caught, alone = [], [], []
    for _ in range(baselines):
        simulation.start_again(rates, nights=7)
        for _ in range(PULL_REQUESTS):
            red.append(simulation.pull_request(rates).verdict != "pass")
            broken = simulation.random.choice(sound)
            report = simulation.pull_request([r * (i != broken) for i, r in enumerate(rates)])
            blamed = [index for index, case in enumerate(report.cases) if case.blocking]
            caught.append(report.verdict == "fail" and broken in blamed)
            alone.append(blamed == [broken])
    yield _figure("An unchanged pull request is red", "at most 5%", red, fmean(red) <= 0.05)
    yield _figure("One case broken outright is caught", "always", caught, all(caught))
    yield _figure("It is the only case blamed", "always", alone, all(alone))


def broad_drop(times: int, seed: int) -> Figure:
    simulation, caught = Simulation(len(STEADY), seed), []
    for _ in range(times):
        simulation.start_again(STEADY, nights=7)
        caught.append(simulation.night(FALLEN).verdict == "fail")
    what = "20 cases fall from 95% to 80%, and the first night is red"
    return _figure(what, "at least 90%", caught, fmean(caught) >= 0.9)


def false_drift(crew: str, rates: Sequence[float], weeks: int, seed: int) -> Figure:
    """Drift is looked for every night, so a week has seven chances of an alarm."""
    simulation, alarms = Simulation(len(rates), seed), []
    simulation.start_again(rates, nights=28)
    for _ in range(weeks):
        alarms.append(False)
        for _ in range(7):
            simulation.plain_night(rates)
            alarms[-1] |= drift(trend_runs(simulation.runs)) is not None
    what = f"A week has a false drift alarm, {crew}"
    return _figure(what, "at most 5%", alarms, fmean(alarms) <= 0.05)


def _figure(what: str, target: str, results: Sequence[bool], met: bool) -> Figure:
    return Figure(what, target, f"{fmean(results):.1%} ({sum(results)} of {len(results)})", met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--times", type=int, default=100, help="scales the number of repeats")
    given = parser.parse_args()
    if not TAU_BENCH.exists():
        parser.error(f"the tau-bench results are not at {TAU_BENCH}")
    rates = true_rates(TAU_BENCH)
    return show(
        [
            *pull_requests(rates, given.times, given.seed),
            broad_drop(4 * given.times, given.seed),
            false_drift("20 cases at 95%", STEADY, given.times, given.seed),
            false_drift("tau-bench rates", rates, given.times, given.seed),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
