"""The same trials of a real crew against a healthy provider, and against a rough one.

The rough one takes 4 requests at a time, answers any more with 429, and fails 10% of the rest.
"""

# mypy: allow-untyped-calls

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.targets import Figure, show
from evaluator.report.model import Report
from evaluator.report.reading import read_trace
from tests.support.environments import crew_python
from tests.support.providers import Providers, RoughProviders

_RAN = "the look-up ran"
_CREW = f'''
from crewai import Agent, Crew, Task
from crewai.tools import tool

@tool("Look up order status")
def look_up(order_id: str) -> str:
    "Find the status of an order."
    print("{_RAN}")
    return f"Order {{order_id}} is pending cancellation."

clerk = Agent(role="Clerk", goal="Help", backstory="Helps.", tools=[look_up])
task = Task(description="Deal with order A1092.", expected_output="A reply", agent=clerk)
crew = Crew(agents=[clerk], tasks=[task])
'''
_CASES = {
    "looks up once": {"calls": {"tool": "Look up order status", "times": 1}},
    "says pending": {"output": {"contains": "pending"}},
    "needs two calls": {"limit": {"model_calls": 2}},
    "says shipped, which it never does": {"output": {"contains": "shipped"}},
}


def run(folder: Path, url: str, trials: int) -> tuple[Report, int]:
    """The report, and the trials in which the tool ran more than once."""
    out = folder / ".crewgate"
    python = crew_python()
    options = ["--trials", str(trials), "--sandbox", "local", "--python", str(python)]
    subprocess.run(
        [sys.executable, "-m", "evaluator", "run", *options],
        cwd=folder,
        env={"OPENAI_BASE_URL": f"{url}/v1", "HOME": str(folder)},
        stdout=subprocess.DEVNULL,
        check=False,
    )
    report = Report.model_validate(json.loads((out / "report.json").read_text()))
    traces = (read_trace(out / record.trace) for case in report.cases for record in case.records)
    return report, sum(trace.log.count(_RAN) > 1 for trace in traces)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="in all, for each provider")
    each = parser.parse_args().trials // len(_CASES)
    cases = [{"name": name, "expect": [check]} for name, check in _CASES.items()]
    with (
        tempfile.TemporaryDirectory() as name,
        Providers().serve() as healthy,
        RoughProviders(at_once=4, failing=0.1, seconds=0.5).serve() as rough,
    ):
        folder = Path(name)
        (folder / "crew.py").write_text(_CREW)
        (folder / "crewgate.yaml").write_text(yaml.safe_dump({"cases": cases}))
        before, _ = run(folder, healthy.url, each)
        after, repeats = run(folder, rough.url, each)

    def results(report: Report) -> list[tuple[str, int, int]]:
        return [(case.verdict, case.trials, case.passed) for case in report.cases]

    same = sum(one == other for one, other in zip(results(before), results(after), strict=True))
    graded, wanted = sum(case.trials for case in after.cases), each * len(cases)
    errors = sum(case.errors for case in after.cases)
    print(f"The rough provider failed {rough.failed} requests and turned {rough.throttled} away.\n")
    return show(
        [
            Figure("Trials graded", str(wanted), str(graded), graded == wanted),
            Figure("Cases with the same verdict and passes", "4", str(same), same == len(cases)),
            Figure("Trials lost to the provider", "0", str(errors), not errors),
            Figure("Trials in which the tool ran twice", "0", str(repeats), not repeats),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
