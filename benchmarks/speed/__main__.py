"""crewgate beside its peers, on the same crew and the same scripted model.

`python -m benchmarks.speed [PART]... [--sandbox local|docker]`. A Docker build takes its settings
from the usual `CREWGATE_` variables.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks.speed.bench import REPOSITORY, Bench
from benchmarks.speed.jobs import cold, empty_runner
from benchmarks.speed.peers import peers, peers_with_memory
from benchmarks.speed.trials import cpu, memory, reuse, scale
from benchmarks.targets import Figure, show
from evaluator import bundled
from evaluator.scripted import ScriptedModel, read_script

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
