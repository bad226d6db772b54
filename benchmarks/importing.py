"""How the CPU time and the memory of `crewgate import` grow with the number of traces.

Every trace is a copy of one that OpenLLMetry recorded of the support example, with ids of its own
and one of 100 tools, so that there are more routes than the command may propose.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import measure
from benchmarks.targets import Figure, show
from evaluator.importer.proposal import USUAL_LIMIT, propose_cases
from evaluator.secrets import Redactor
from evaluator.suite import read_suite

REPOSITORY = Path(__file__).parents[1]
EXAMPLE = REPOSITORY / "examples/support-crew"
FEW, MANY, ROUTES = 1_000, 10_000, 100
ALLOWANCE = 1.1
"""Linear growth is 10 times. A tenth more is allowed for the noise in measuring it."""


def delegating_trace() -> tuple[str, str]:
    """Return the recorded trace that has a handoff, as a line of OTLP JSON, and its id."""
    export = json.loads((REPOSITORY / "tests/importer/exports/openllmetry.json").read_text())
    scopes = export["resourceSpans"][0]["scopeSpans"]
    spans = [span for scope in scopes for span in scope["spans"]]
    chosen = next(span["traceId"] for span in spans if "Billing" in span["name"])
    for scope in scopes:
        scope["spans"] = [span for span in scope["spans"] if span["traceId"] == chosen]
    return json.dumps(export), chosen


def write_traces(folder: Path, traces: int) -> Path:
    line, trace_id = delegating_trace()
    path = folder / f"{traces}.jsonl"
    with path.open("w") as file:
        for number in range(traces):
            copy = line.replace(trace_id, f"{number:032x}")
            print(copy.replace("look_up_order_status", f"tool_{number % ROUTES}"), file=file)
    return path


def cpu_seconds(traces: Path, times: int) -> float:
    """Return the mean CPU time of an import in this process, which leaves out Python's start."""
    suite, redactor = read_suite(EXAMPLE / "crewgate.yaml"), Redactor.for_environment({})
    started = time.process_time()
    for _ in range(times):
        propose_cases([traces], suite, redactor, limit=USUAL_LIMIT, bans=(), replace=())
    return (time.process_time() - started) / times


def peak_mb(traces: Path) -> float:
    """Return the peak memory of the whole command."""
    folder = Path(shutil.copytree(EXAMPLE, traces.with_suffix("")))
    command = [str(Path(sys.executable).with_name("crewgate")), "import", str(traces)]
    cost = measure(command, folder, os.environ)
    cases = read_suite(folder / "crewgate.yaml").cases
    if sum("imported" in case.settings.tags for case in cases) != USUAL_LIMIT:
        raise SystemExit(f"{traces.name} did not give {USUAL_LIMIT} cases.")
    return cost.peak_mb


def growth(what: str, unit: str, start: float, few: float, many: float) -> Figure:
    """`start` is the cost of the smallest import, which would hide growth if it were left in."""
    ratio = (many - start) / (few - start)
    most = (MANY - USUAL_LIMIT) / (FEW - USUAL_LIMIT) * ALLOWANCE
    measured = f"{ratio:.1f} times ({many:.3g} {unit} and {few:.3g}, less {start:.3g})"
    return Figure(what, f"at most {most:.1f} times", measured, ratio <= most)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        files = [write_traces(Path(name), traces) for traces in (USUAL_LIMIT, FEW, MANY)]
        memory = [peak_mb(file) for file in files]
        # The two larger sizes are timed for equally long, so that a quiet moment favours neither.
        repeats = (MANY // FEW, MANY // FEW, 1)
        rounds = [list(map(cpu_seconds, files, repeats)) for _ in range(3)]
    cpu = [min(seconds) for seconds in zip(*rounds, strict=True)]
    compared = f"{MANY:,} traces against {FEW:,}"
    return show(
        [
            growth(f"CPU time, {compared}", "s", *cpu),
            growth(f"Peak memory, {compared}", "MB", *memory),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
