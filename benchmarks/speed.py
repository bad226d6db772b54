"""crewgate beside its peers, on the same crew and the same scripted model.

`python -m benchmarks.speed [PART]... [--sandbox local|docker]`. A Docker build takes its settings
from the usual `CREWGATE_` variables.
"""

import json
import os
import shutil
import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import click
import yaml

from benchmarks.measure import Cost, measure
from benchmarks.targets import Figure, show
from evaluator import bundled
from evaluator.scripted import Script, ScriptedModel, read_script
from tools.environments import environment

REPOSITORY = Path(__file__).parents[1]
CREWAI = "crewai==1.15.44"
LATENCY = 0.5
EARLIER_COMMIT = "c98f9c2"
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "False",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
}


@dataclass(frozen=True)
class Bench:
    folder: Path
    model: ScriptedModel
    script: Script
    sandboxes: tuple[str, ...]
    has_memory: bool = False
    """Whether `folder` holds the crew with memory and knowledge, in place of the plain one."""

    def run(self, *command: str | Path, latency: float = LATENCY, **more: str) -> Cost:
        self.model.script = self.script.model_copy(update={"delay_seconds": latency})
        provider = {"OPENAI_BASE_URL": self.model.url, "OPENAI_API_KEY": "scripted"}
        env = {**os.environ, **NO_TELEMETRY, **provider, "MODEL": "gpt-4o-mini", **more}
        return measure(command, self.folder, env)

    def peer(self, *command: str | Path, latency: float = LATENCY) -> Cost:
        storage = {"PYTHONPATH": "src:.", "CREWAI_STORAGE_DIR": str(self.folder / ".storage")}
        return self.run(*command, latency=latency, **storage)

    def ours(self, sandbox: str, trials: int, *more: str, latency: float = LATENCY) -> Cost:
        """That many trials of each of the four cases."""
        options = ["--sandbox", sandbox, "--trials", str(trials), *more]
        return self.run(sys.executable, "-m", "evaluator", "run", *options, latency=latency)

    def with_memory(self) -> "Bench":
        """Return the same benchmark on a copy of the crew that has memory and knowledge."""
        folder = self.folder.with_name("crew-with-memory")
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        crew = folder / "src/support_crew/crew.py"
        before, found, after = crew.read_text().rpartition("Crew(")
        assert found
        source = "crewai.knowledge.source.string_knowledge_source"
        knowledge = "[StringKnowledgeSource(content='Orders ship within two days.')]"
        crew.write_text(
            f"from {source} import StringKnowledgeSource\n"
            f"{before}Crew(memory=True, knowledge_sources={knowledge}, {after}"
        )
        return replace(self, folder=folder, has_memory=True)


def peers_with_memory(bench: Bench) -> Iterator[Figure]:
    return peers(bench.with_memory())


def peers(bench: Bench) -> Iterator[Figure]:
    pytest = environment(CREWAI, "pytest").with_name("pytest")
    deepeval = environment(CREWAI, "deepeval").with_name("deepeval")
    evals = environment(CREWAI, "pydantic-evals")
    repeated = ["test", "run", "test_with_deepeval.py", "-r", "5", "-n"]
    took: dict[str | int, list[float]] = defaultdict(list)
    # In turns, since a shared machine's speed drifts by a third within minutes.
    for workers in (None, 2, 3, 4, None):
        took["pytest"].append(bench.peer(pytest, "-q", "with_pytest.py").seconds)
        for sandbox in bench.sandboxes:
            took[sandbox].append(bench.ours(sandbox, 5).seconds)
        took["threads"].append(bench.peer(evals, "with_pydantic_evals.py").seconds)
        if workers:
            took[workers].append(bench.peer(deepeval, *repeated, str(workers)).seconds)
    loop, threads = sum(took["pytest"]), median(took["threads"])
    best = min((2, 3, 4), key=took.__getitem__)
    for sandbox in bench.sandboxes:
        ours = median(took[sandbox])
        for name, theirs, target in (
            ("pytest five times in a loop", loop, 8),
            (f"`deepeval test run -r 5 -n {best}`, its best", took[best][0], 3),
            ("pydantic-evals on threads", threads, 1),
        ):
            yield Figure(
                f"{sandbox}{', with memory' * bench.has_memory}: against {name}",
                f"at least {target} times as fast" if target > 1 else "no slower",
                f"{theirs / ours:.2f} times ({ours:.1f} s against {theirs:.1f} s)",
                theirs / ours >= target,
            )


def cpu(bench: Bench) -> Iterator[Figure]:
    python = environment(CREWAI)
    fresh = sorted(bench.peer(python, "ask.py", latency=0).cpu_seconds for _ in range(3))[1]
    for sandbox in bench.sandboxes:
        few, many = (bench.ours(sandbox, trials, latency=0).cpu_seconds for trials in (5, 25))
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
        runs = (crew.ours(sandbox, trials, "--concurrency=2", latency=0) for trials in (1, 11))
        few, many = (r.own_cpu_seconds if sandbox == "local" else r.cpu_seconds for r in runs)
        return (many - few) / 40

    for sandbox in bench.sandboxes:
        plain, heavy = one_more_trial(bench, sandbox), one_more_trial(bench.with_memory(), sandbox)
        yield Figure(
            f"{sandbox}: CPU for one more trial with memory and knowledge, against a plain crew's",
            "at most 3 times",
            f"{heavy / plain:.1f} times ({heavy:.2f} s against {plain:.2f} s)",
            heavy <= 3 * plain,
        )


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


def cold(bench: Bench) -> Iterator[Figure]:
    """With empty caches: the action's own install, the crew's build, and one trial of each case."""
    with tempfile.TemporaryDirectory() as empty:
        pip = f"{empty}/bin/pip install --no-cache-dir . deepeval"
        theirs = bench.run("bash", "-c", f"{sys.executable} -m venv {empty} && {pip}").seconds
    for sandbox in bench.sandboxes:
        ours = _job_on_an_empty_runner(bench, REPOSITORY, sandbox)
        yield Figure(
            f"{sandbox}: cold start to a result, against `pip install` of the project and DeepEval",
            "no slower",
            f"{theirs / ours:.2f} times as fast ({ours:.0f} s against {theirs:.0f} s)",
            ours <= theirs,
        )


def empty_runner(bench: Bench) -> Iterator[Figure]:
    """The Actions cache holds only recordings, so one job is held against both targets."""
    earlier = bench.folder.with_name("earlier")
    archive = f"git -C {REPOSITORY} archive --prefix=earlier/ {EARLIER_COMMIT} | tar -xC .."
    bench.run("bash", "-o", "pipefail", "-c", archive)
    for sandbox in bench.sandboxes:
        seconds = []
        for checkout in (earlier, REPOSITORY):
            recordings = f"--recordings={bench.folder.parent}/recordings-{sandbox}-{checkout.name}"
            night = ("run", "--sandbox", sandbox, "--tier=nightly", "--trials=2", recordings)
            bench.run(sys.executable, "-m", "evaluator", *night, PYTHONPATH=str(checkout))
            seconds.append(_job_on_an_empty_runner(bench, checkout, sandbox, recordings))
        theirs, ours = seconds
        for cache, in_docker in (("the Actions cache restored", 3), ("nothing cached", 1.5)):
            target = in_docker if sandbox == "docker" else 1
            yield Figure(
                f"{sandbox}: an unchanged pull request with {cache}, against {EARLIER_COMMIT}",
                f"at least {target} times as fast" if target > 1 else "no slower",
                f"{theirs / ours:.2f} times ({ours:.0f} s against {theirs:.0f} s)",
                theirs / ours >= target,
            )


def _job_on_an_empty_runner(bench: Bench, checkout: Path, sandbox: str, options: str = "") -> float:
    """Return the seconds that a checkout's action takes to install itself and run the suite."""
    steps = yaml.safe_load((checkout / "action.yml").read_text())["runs"]["steps"]
    install = next(step["run"] for step in steps if step.get("id") == "install")
    # A marker that is always true, and new, so that no image or environment fits.
    fresh = f"{CREWAI}; os_name != '{uuid.uuid4()}'"
    project = (bundled("examples/support-crew") / "pyproject.toml").read_text()
    (bench.folder / "pyproject.toml").write_text(project.replace(CREWAI, fresh))
    try:
        with tempfile.TemporaryDirectory() as empty:
            run = f"{empty}/crewgate-venv/bin/python -m evaluator run --sandbox {sandbox} {options}"
            return bench.run(
                *("bash", "-ec", f"(cd {checkout}\n{install})\n{run}"),
                RUNNER_TEMP=empty,
                CREWGATE_CACHE_DIR=empty,
                UV_CACHE_DIR=f"{empty}/uv",
                GITHUB_OUTPUT=os.devnull,
                PYTHON=os.path.realpath(sys.executable),
                PYTHONPATH=str(checkout),
            ).seconds
    finally:
        (bench.folder / "pyproject.toml").write_text(project)


PARTS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "peers": peers,
    "peers-with-memory": peers_with_memory,
    "cpu": cpu,
    "memory": memory,
    "reuse": reuse,
    "scale": scale,
    "cold": cold,
    "empty-runner": empty_runner,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--sandbox", "sandboxes", multiple=True, default=["local", "docker"])
def main(parts: tuple[str, ...], sandboxes: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "crew"
        shutil.copytree(bundled("examples/support-crew"), folder)
        shutil.copytree(REPOSITORY / "benchmarks/peers", folder, dirs_exist_ok=True)
        script = read_script(folder / "scripted-model.yaml")
        with ScriptedModel(script).serve() as model:
            bench = Bench(folder, model, script, sandboxes)
            for sandbox in sandboxes:
                bench.ours(sandbox, 1)  # Builds its environment.
            sys.exit(show([figure for part in parts or PARTS for figure in PARTS[part](bench)]))


if __name__ == "__main__":
    main()
