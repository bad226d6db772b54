"""How the CPU time and the memory of `crewgate import` grow with the number of traces.

Every trace is a copy of one that OpenLLMetry recorded of the support example, with ids of its own
and one of 100 tools, so that there are more routes than the command may propose.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Cost, measure
from benchmarks.targets import Figure, show
from evaluator.importer.proposal import USUAL_LIMIT
from evaluator.suite import read_suite

REPOSITORY = Path(__file__).parents[1]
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


def cost_of(traces: int) -> Cost:
    line, trace_id = delegating_trace()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(REPOSITORY / "examples/support-crew", Path(name, "crew")))
        with (folder / "traces.jsonl").open("w") as file:
            for number in range(traces):
                copy = line.replace(trace_id, f"{number:032x}")
                print(copy.replace("look_up_order_status", f"tool_{number % ROUTES}"), file=file)
        command = [str(Path(sys.executable).with_name("crewgate")), "import", "traces.jsonl"]
        cost = measure(command, folder, os.environ)
        cases = read_suite(folder / "crewgate.yaml").cases
        if sum("imported" in case.settings.tags for case in cases) != USUAL_LIMIT:
            raise SystemExit(f"{traces} traces did not give {USUAL_LIMIT} cases.")
        return cost


def growth(what: str, unit: str, start: float, few: float, many: float) -> Figure:
    """`start` is the cost of the smallest import, which would hide growth if it were left in."""
    ratio = (many - start) / (few - start)
    most = (MANY - USUAL_LIMIT) / (FEW - USUAL_LIMIT) * ALLOWANCE
    measured = f"{ratio:.1f} times ({many:.3g} {unit} and {few:.3g}, less {start:.3g})"
    return Figure(what, f"at most {most:.1f} times", measured, ratio <= most)


def main() -> int:
    rounds = [[cost_of(traces) for traces in (USUAL_LIMIT, FEW, MANY)] for _ in range(3)]
    sizes = list(zip(*rounds, strict=True))
    cpu = [min(cost.own_cpu_seconds for cost in costs) for costs in sizes]
    memory = [max(cost.peak_mb for cost in costs) for costs in sizes]
    compared = f"{MANY:,} traces against {FEW:,}"
    return show(
        [
            growth(f"CPU time, {compared}", "s", *cpu),
            growth(f"Peak memory, {compared}", "MB", *memory),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
