"""Whole runs of crewgate beside those of other tools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, median

from benchmarks.speed.bench import CREWAI, Bench
from benchmarks.targets import Figure
from tools.environments import environment


def peers_with_memory(bench: Bench) -> Iterator[Figure]:
    """These runs are several times longer, so each is made once."""
    return peers(bench.with_memory(), rounds=[4])


def peers(bench: Bench, rounds: Sequence[int | None] = (None, 2, 3, 4, None)) -> Iterator[Figure]:
    """Each round has one pass of pytest, and DeepEval with that many workers if any are given."""
    pytest = environment(CREWAI, "pytest").with_name("pytest")
    deepeval = environment(CREWAI, "deepeval").with_name("deepeval")
    evals = environment(CREWAI, "pydantic-evals")
    repeated = ["test", "run", "test_with_deepeval.py", "-r", "5", "-n"]
    took: dict[str | int, list[float]] = defaultdict(list)
    # In turns, since a shared machine's speed drifts by a third within minutes.
    for workers in rounds:
        took["pytest"].append(bench.peer(pytest, "-q", "with_pytest.py").seconds)
        for sandbox in bench.sandboxes:
            took[sandbox].append(bench.ours(sandbox, 5).seconds)
        took["threads"].append(bench.peer(evals, "with_pydantic_evals.py").seconds)
        if workers:
            took[workers].append(bench.peer(deepeval, *repeated, str(workers)).seconds)
    loop, threads = 5 * fmean(took["pytest"]), median(took["threads"])
    best = min(filter(None, rounds), key=took.__getitem__)
    for sandbox in bench.sandboxes:
        ours = median(took[sandbox])
        for name, theirs, target in (
            ("pytest five times in a loop", loop, 8),
            (f"`deepeval test run -r 5 -n {best}`", took[best][0], 3),
            ("pydantic-evals on threads", threads, 1),
        ):
            yield Figure(
                f"{sandbox}{', with memory' * bench.has_memory}: against {name}",
                f"at least {target} times as fast" if target > 1 else "no slower",
                f"{theirs / ours:.2f} times ({ours:.1f} s against {theirs:.1f} s)",
                theirs / ours >= target,
            )
