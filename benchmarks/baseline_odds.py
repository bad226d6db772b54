"""The odds of the gate with a baseline, a control run and drift, by seeded simulation.

Each figure is for 20 changed cases that pass 95% of the time and 28 nights of history, unless it
says otherwise.
"""

import argparse
import dataclasses
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, variance

from benchmarks.simulation import TAU_BENCH, SimulatedCrew, Simulation, tau_bench_rates
from benchmarks.targets import Figure, show
from evaluator.history.drift import drift, trend_runs
from evaluator.report.model import Report

CASES = 20
STEADY, FALLEN = [0.95] * CASES, [0.8] * CASES
RUNS_FOR_EACH_HISTORY = 10


def one_case_halves(histories: int, seed: int) -> Iterator[Figure]:
    for nights, target in [(28, 0.9), (7, 0.8)]:
        simulation, pulls, tonight = Simulation(CASES, seed), [], []
        for _ in range(histories):
            simulation.start_again([STEADY] * nights)
            for case in _some_cases(simulation):
                rates = _with_rate(STEADY, case, 0.5)
                pulls.append(_blames(simulation.pull_request(SimulatedCrew(rates, STEADY)), case))
                tonight.append(_blames(simulation.night(rates), case))
        yield _at_least(f"One case falls to 50%, {nights} nights: the pull request", target, pulls)
        yield _at_least(f"One case falls to 50%, {nights} nights: a night", target, tonight)


def critical_check_fails(histories: int, seed: int) -> Iterator[Figure]:
    simulation = Simulation(CASES, seed, critical=True)
    crew = SimulatedCrew(STEADY, STEADY, violations=0.3)
    caught = _repeat(simulation, histories, lambda: _blames(simulation.pull_request(crew), 0))
    yield _at_least("A critical check fails in 30% of trials", 0.9, caught)


def all_cases_fall(histories: int, seed: int) -> Iterator[Figure]:
    simulation, crew = Simulation(CASES, seed), SimulatedCrew(FALLEN, STEADY)
    pulls = _repeat(simulation, histories, lambda: simulation.pull_request(crew).verdict == "fail")
    yield _at_least("All 20 fall to 80%: the pull request", 0.8, pulls)
    nights = _repeat(simulation, histories, lambda: simulation.night(FALLEN).verdict == "fail")
    yield _at_least("All 20 fall to 80%: a night", 0.9, nights)


def one_case_breaks(histories: int, seed: int) -> Iterator[Figure]:
    """One night, often the last, failed every trial of that case or of all the cases."""
    simulation, with_control, without = Simulation(CASES, seed), [], []
    draws = simulation.random
    for _ in range(histories):
        usual = [draws.choice([0.6, 0.6, 0.7, 0.8, 0.95]) for _ in range(CASES // 2)] + STEADY[:10]
        bad = [0.0] * CASES if draws.random() < 0.5 else [0.0] * 10 + usual[10:]
        nights = [usual] * 28
        nights[draws.choice([27, 26, draws.randrange(28)])] = bad
        simulation.start_again(nights)
        for case in range(RUNS_FOR_EACH_HISTORY):
            rates = _with_rate(usual, case, 0)
            with_control.append(_blames(simulation.pull_request(SimulatedCrew(rates, usual)), case))
            without.append(_blames(simulation.pull_request(SimulatedCrew(rates)), case))
    what = "A case at 60% to 95% falls to zero, after a bad night"
    yield _at_least(what, 0.99, with_control)
    yield _at_least(f"{what}, with no control run", 0.99, without)


def harmless_edit(histories: int, seed: int) -> Iterator[Figure]:
    simulation, crew = Simulation(CASES, seed), SimulatedCrew(STEADY, STEADY)
    trials: list[float] = []

    def is_red() -> bool:
        report = simulation.pull_request(crew)
        controls = sum(case.control.trials for case in report.cases if case.control)
        trials.append((report.trials + controls) / CASES)
        return report.verdict != "pass"

    yield _at_most("A harmless edit is red", 0.01, _repeat(simulation, histories, is_red))
    changed = fmean(trials)
    unchanged = simulation.pull_request(SimulatedCrew(STEADY, STEADY, is_unchanged=True)).trials
    yield Figure(
        "Live trials for a healthy changed case; for an unchanged one",
        "at most 6; none",
        f"{changed:.2f}; {unchanged}",
        changed <= 6 and not unchanged,
    )


def harmless_edit_on_a_varying_provider(histories: int, seed: int) -> Iterator[Figure]:
    simulation, red = Simulation(CASES, seed), []

    def one_day() -> list[float]:
        return [min(1, 0.95 + simulation.random.uniform(-0.15, 0.15))] * CASES

    for _ in range(histories):
        simulation.start_again([one_day() for _ in range(28)])
        for today in (one_day() for _ in range(RUNS_FOR_EACH_HISTORY)):
            red.append(simulation.pull_request(SimulatedCrew(today, today)).verdict != "pass")
    yield _at_most("The same, when the rate moves by up to 15 points from day to day", 0.02, red)


def harmless_edit_at_tau_bench_rates(histories: int, seed: int) -> Iterator[Figure]:
    simulation, tasks, with_control, without = Simulation(CASES, seed), tau_bench_rates(), [], []
    for _ in range(histories):
        rates = simulation.random.sample(tasks, CASES)
        simulation.start_again([rates] * 28)
        for _ in range(RUNS_FOR_EACH_HISTORY):
            with_control.append(
                simulation.pull_request(SimulatedCrew(rates, rates)).verdict != "pass"
            )
            without.append(simulation.pull_request(SimulatedCrew(rates)).verdict != "pass")
    yield _at_most("The same, at tau-bench's rates", 0.05, with_control)
    yield _at_most("The same, at tau-bench's rates, with no control run", 0.05, without)


def reused_starts(histories: int, seed: int) -> Iterator[Figure]:
    """The last agent is edited, and every failure on the default branch is an earlier agent's."""
    for usual in (0.95, 0.85, 0.6):
        simulation, rates = Simulation(CASES, seed, early_rate=usual), [usual] * CASES
        red: list[bool] = []
        caught: dict[bool, list[bool]] = {True: [], False: []}
        for _ in range(histories):
            simulation.start_again([rates] * 28)
            for case in _some_cases(simulation):
                halved = SimulatedCrew(_with_rate(rates, case, usual * 0.5 / 0.95), rates)
                for reuse in (False, True):
                    simulation.recordings.is_used = reuse
                    caught[reuse].append(_blames(simulation.pull_request(halved), case))
                if usual == 0.95:
                    red.append(
                        simulation.pull_request(SimulatedCrew(rates, rates)).verdict != "pass"
                    )
        what, reused, live = f"Earlier agents at {usual:.0%}", caught[True], caught[False]
        if usual == 0.95:
            yield _at_most(f"{what}: a harmless edit is red", 0.01, red)
            yield _at_least(f"{what}: a halved case is caught", 0.9, reused)
        yield _no_less_often(f"{what}: a halved case is caught", reused, live)


def reused_starts_on_a_bad_day(histories: int, seed: int) -> Iterator[Figure]:
    """Since the night, the model has got worse in the earlier agents, on both commits."""
    simulation = Simulation(CASES, seed, early_rate=0.95)
    red: dict[bool, list[bool]] = {True: [], False: []}
    caught: dict[bool, list[bool]] = {True: [], False: []}
    harmless = SimulatedCrew(STEADY, STEADY, early_share=0.6 / 0.95)
    for _ in range(histories):
        simulation.start_again([STEADY] * 28)
        for case in _some_cases(simulation):
            halved = dataclasses.replace(harmless, rates=_with_rate(STEADY, case, 0.5))
            for reuse in (False, True):
                simulation.recordings.is_used = reuse
                caught[reuse].append(_blames(simulation.pull_request(halved), case))
                red[reuse].append(simulation.pull_request(harmless).verdict != "pass")
    what = "Earlier agents fall to 60% overnight"
    yield _no_less_often(f"{what}: a halved case is caught", caught[True], caught[False])
    yield Figure(
        f"{what}: a harmless edit is red, against wholly live trials",
        "no more often",
        f"{_share(red[True])} against {_share(red[False])}",
        fmean(red[True]) <= fmean(red[False]),
    )


def false_drift(histories: int, seed: int) -> Iterator[Figure]:
    """Drift is looked for every night, so a week has seven chances of an alarm."""
    for crew, rates in [("20 cases at 95%", STEADY), ("tau-bench's rates", tau_bench_rates())]:
        simulation, alarms = Simulation(len(rates), seed), []
        simulation.start_again([rates] * 28)
        for _ in range(histories):
            alarms.append(False)
            for _ in range(7):
                simulation.plain_night(rates)
                alarms[-1] |= drift(trend_runs(simulation.runs)) is not None
        yield _at_most(f"A week has a false drift alarm, {crew}", 0.05, alarms)


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        one_case_halves,
        critical_check_fails,
        all_cases_fall,
        one_case_breaks,
        harmless_edit,
        harmless_edit_on_a_varying_provider,
        harmless_edit_at_tau_bench_rates,
        reused_starts,
        reused_starts_on_a_bad_day,
        false_drift,
    )
}


def _repeat(simulation: Simulation, histories: int, run: Callable[[], bool]) -> list[bool]:
    results = []
    for _ in range(histories):
        simulation.start_again([STEADY] * 28)
        results += [run() for _ in range(RUNS_FOR_EACH_HISTORY)]
    return results


def _some_cases(simulation: Simulation) -> list[int]:
    return simulation.random.sample(range(CASES), RUNS_FOR_EACH_HISTORY)


def _with_rate(rates: Sequence[float], case: int, rate: float) -> list[float]:
    return [rate if index == case else each for index, each in enumerate(rates)]


def _blames(report: Report, case: int) -> bool:
    return report.verdict == "fail" and report.cases[case].blocking


def _at_least(what: str, target: float, results: Sequence[bool]) -> Figure:
    return Figure(what, f"at least {target:.0%}", _share(results), fmean(results) >= target)


def _at_most(what: str, target: float, results: Sequence[bool]) -> Figure:
    return Figure(what, f"at most {target:.0%}", _share(results), fmean(results) <= target)


def _no_less_often(what: str, reused: Sequence[bool], live: Sequence[bool]) -> Figure:
    error = math.sqrt((variance(map(float, reused)) + variance(map(float, live))) / len(live))
    return Figure(
        f"{what}, against wholly live trials",
        "no less often, within two standard errors",
        f"{_share(reused)} against {_share(live)}",
        fmean(reused) >= fmean(live) - 2 * error,
    )


def _share(results: Sequence[bool]) -> str:
    return f"{fmean(results):.1%} ({sum(results)} of {len(results)})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--times", type=int, default=50, help="the number of histories for each")
    given = parser.parse_args()
    if unknown := [name for name in given.scenarios if name not in SCENARIOS]:
        parser.error(f"there is no scenario {unknown[0]}")
    if not TAU_BENCH.exists():
        parser.error(f"the tau-bench results are not at {TAU_BENCH}")
    chosen = (SCENARIOS[name] for name in given.scenarios or SCENARIOS)
    return show([figure for scenario in chosen for figure in scenario(given.times, given.seed)])


if __name__ == "__main__":
    sys.exit(main())
