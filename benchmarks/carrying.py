"""Measures what it costs to carry a trial's requests through the gateway.

Run it as `python -m benchmarks.carrying`. It uses the local sandbox, and needs Linux.
"""

# mypy: allow-untyped-calls

import os
import resource
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import click
import yaml

import evaluator
from benchmarks.measure import measure
from benchmarks.targets import Figure, show
from evaluator.report.reading import read_report, read_trace
from tests.support.environments import crew_python
from tests.support.providers import Providers
from tests.support.shop import Shop

FEW_TRIALS, DOWNLOAD_MB = 4, 100

CREW = """
import os, re, time
from pathlib import Path
import requests
from crewai import Agent, Crew, Task
from crewai.tools import tool

@tool("Look up order status")
def look_up(order_id: str) -> str:
    "Find the status of an order."
    # The reader is slower than the server, so that any buffer between the two would fill.
    with requests.get(os.environ["URL"], stream=True) as reply:
        time.sleep(float(os.environ["PAUSE"]))
        size = sum(map(len, reply.iter_content(2**16)))
    worker_kb = re.search(r"VmHWM:\\s+(\\d+)", Path(f"/proc/{os.getppid()}/status").read_text())[1]
    print(size, worker_kb)
    return "Order A1092 is pending cancellation."

clerk = Agent(role="Clerk", goal="Help", backstory="Helps.", tools=[look_up])
task = Task(description="Deal with order A1092.", expected_output="A reply", agent=clerk)
crew = Crew(agents=[clerk], tasks=[task])
"""


@dataclass(frozen=True)
class RunCost:
    """The CPU time of one whole run, and the peak memory of crewgate and the worker together."""

    cpu_seconds: float
    peak_mb: float
    bytes_read: int


@dataclass(frozen=True)
class CarryingBench:
    """Runs a crew whose tool makes one HTTPS request, with or without the proxy."""

    folder: Path
    shop: Shop
    provider: Providers

    def run(self, path: str, trials: int, *, carried: bool = True, pause: float = 0) -> RunCost:
        project = self.folder / "project"
        suite = {
            "env": {"URL": self.shop.url + path, "PAUSE": str(pause)},
            "cases": [{"name": "looks up", "expect": [{"calls": "Look up order status"}]}],
        }
        (project / "crewgate.yaml").write_text(yaml.safe_dump(suite))
        environ = {
            "PATH": os.defpath,
            "PYTHONPATH": "" if carried else str(self.folder / "without"),
            "OPENAI_BASE_URL": f"{self.provider.url}/v1",
        }
        options = [f"--python={crew_python()}", f"--trials={trials}", "--ca-bundle=../ca.pem"]
        before = _cpu_of_children()
        cost = measure([sys.executable, "-m", "evaluator", "run", *options], project, environ)
        cpu_seconds, out = _cpu_of_children() - before, project / ".crewgate"
        trace = read_trace(out / read_report(out).cases[0].records[0].trace)
        if len(trace.find("request")) != carried:
            raise SystemExit("The request was not carried as this run meant it to be.")
        size, worker_kb = map(int, trace.log.split()[-2:])
        return RunCost(cpu_seconds, cost.peak_mb + worker_kb / 1024, size)

    def cpu_for_a_trial(self, trials: int, *, carried: bool) -> float:
        """Subtract a short run from a long one, which leaves out the cost of starting."""
        few, many = (self.run("/orders/1", n, carried=carried) for n in (FEW_TRIALS, trials))
        return (many.cpu_seconds - few.cpu_seconds) / (trials - FEW_TRIALS)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _copy_without_carrying(folder: Path) -> None:
    """Make a copy of crewgate whose worker leaves a trial's traffic alone."""
    package = shutil.copytree(Path(evaluator.__file__).parent, folder / "evaluator")
    with (package / "worker/network/__init__.py").open("a") as file:
        file.write("\n\ndef carry_traffic(*_):\n    pass\n")


@click.command(help=__doc__)
@click.option("--trials", default=104, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(trials: int, rounds: int) -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        Shop().serve() as shop,
        Providers().serve() as model,
    ):
        bench = CarryingBench(Path(name), shop, model)
        (bench.folder / "project").mkdir()
        (bench.folder / "project/crew.py").write_text(CREW)
        shop.write_authority(bench.folder / "ca.pem")
        _copy_without_carrying(bench.folder / "without")
        pairs = [
            [bench.cpu_for_a_trial(trials, carried=carried) for carried in (True, False)]
            for _ in range(rounds)
        ]
        small, large = (bench.run(f"/download/{mb}", 1, pause=3) for mb in (1, DOWNLOAD_MB))
    carried, direct = map(median, zip(*pairs, strict=True))
    growth = large.peak_mb - small.peak_mb
    figures = [
        Figure(
            "CPU for a trial with one HTTPS request, against the same request made directly",
            "at most 1.10 times",
            f"{carried / direct:.2f} times ({carried:.3f} s against {direct:.3f} s)",
            carried / direct <= 1.1,
        ),
        Figure(
            f"Peak memory of crewgate and the worker, {DOWNLOAD_MB} MB download against 1 MB",
            "more by at most a tenth of the download",
            f"more by {growth:.1f} MB",
            growth <= DOWNLOAD_MB / 10 and large.bytes_read == DOWNLOAD_MB * 2**20,
        ),
    ]
    sys.exit(show(figures))


if __name__ == "__main__":
    main()
