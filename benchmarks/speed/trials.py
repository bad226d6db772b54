"""What one more trial costs, in CPU time, memory and model calls."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.speed.bench import CREWAI, REPOSITORY, Bench
from benchmarks.targets import Figure
from evaluator.scripted import read_script
from tools.environments import environment


def cpu(bench: Bench) -> Iterator[Figure]:
    python = environment(CREWAI)
    fresh = sorted(bench.peer(python, "ask.py", latency=0).own_cpu_seconds for _ in range(3))[1]
    for sandbox in bench.sandboxes:
        few, many = (_cpu_seconds(bench, sandbox, trials) for trials in (5, 25))
        each = (many - few) / 80
        yield Figure(
            f"{sandbox}: CPU for one more trial, against a fresh interpreter",
            "at most 1/15",
            f"1/{fresh / each:.1f} ({each:.2f} s against {fresh:.1f} s)",
            fresh / each >= 15,
        )


def memory(bench: Bench) -> Iterator[Figure]:
    """Two trials run at once, so that both runs have the same few before libraries are shared."""

    def one_more_trial(crew: Bench, sandbox: str) -> float:
        few, many = (_cpu_seconds(crew, sandbox, trials, "--concurrency=2") for trials in (1, 11))
        return (many - few) / 40

    for sandbox in bench.sandboxes:
        plain, heavy = one_more_trial(bench, sandbox), one_more_trial(bench.with_memory(), sandbox)
        yield Figure(
            f"{sandbox}: CPU for one more trial with memory and knowledge, against a plain crew's",
            "at most 3 times",
            f"{heavy / plain:.1f} times ({heavy:.2f} s against {plain:.2f} s)",
            heavy <= 3 * plain,
        )


def _cpu_seconds(bench: Bench, sandbox: str, trials: int, *options: str) -> float:
    """A container's processes are not ours, so for Docker the whole machine's time is counted."""
    cost = bench.ours(sandbox, trials, *options, latency=0)
    return cost.own_cpu_seconds if sandbox == "local" else cost.cpu_seconds


def reuse(bench: Bench) -> Iterator[Figure]:
    """Four nights are the fewest whose history lets a case reuse its recorded starts."""
    folder = bench.folder.with_name("four-agents")
    shutil.copytree(REPOSITORY / "benchmarks/four_agents", folder)
    shutil.copy(bench.folder / "pyproject.toml", folder)
    four = replace(bench, folder=folder, script=read_script(folder / "scripted-model.yaml"))

    def calls_for_each_trial(sandbox: str, *options: str) -> float:
        run = (sys.executable, "-m", "evaluator", "run", "--sandbox", sandbox)
        four.run(*run, "--history=.crewgate/history", "--out=.crewgate/out", *options, latency=0)
        report = json.loads((folder / ".crewgate/out/report.json").read_text())
        return float(report["usage"]["live_calls"] / report["cases"][0]["trials"])

    recordings = "--recordings=.crewgate/recordings"
    for _ in range(4):
        live = calls_for_each_trial(
            bench.sandboxes[0], "--tier=nightly", "--write-history", recordings
        )
    (folder / "last_backstory.txt").write_text("Writes briefly.")
    for sandbox in bench.sandboxes:
        reused = calls_for_each_trial(sandbox, recordings)
        yield Figure(
            f"{sandbox}: live calls after an edit to the last of four agents, against live trials",
            "at most 40%",
            f"{reused / live:.0%} ({reused:g} for each trial against {live:g})",
            reused <= 0.4 * live,
        )


def scale(bench: Bench) -> Iterator[Figure]:
    for sandbox in bench.sandboxes:
        few, many = (bench.ours(sandbox, trials) for trials in (50, 500))
        time, memory = many.seconds / few.seconds, many.peak_mb / few.peak_mb
        yield Figure(
            f"{sandbox}: 2,000 trials against 200",
            "at most 11 times the time and 1.5 times our peak memory",
            f"{time:.1f} times ({many.seconds:.0f} s) "
            f"and {memory:.2f} times ({many.peak_mb:.0f} MB)",
            time <= 11 and memory <= 1.5,
        )
