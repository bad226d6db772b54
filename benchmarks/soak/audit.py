"""What a job of the soak did wrong, by the provider's record and by what is left on the machine."""

# mypy: allow-untyped-calls

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.soak.faults import TICKET, processes
from evaluator.report.model import Report
from evaluator.report.reading import read_trace
from tests.support.images import engine

BROKEN = "says shipped, which it never does"

LOST = "Finished trials missing from a report"
FALSE_PASS = "Trials or jobs that passed without having finished"
FALSE_FAILURE = "Faults that were blamed on the crew"
MISREPORTED = "Jobs whose exit code, comment or history disagrees with the report"
LEFT = "Containers, volumes, processes and temporary files left"
LEAKS = "Secrets in results, logs, comments, history or images"
WRONGS = (LOST, FALSE_PASS, FALSE_FAILURE, MISREPORTED, LEFT, LEAKS)

_FINISHING_SECONDS = 5
"""A trial whose last answer came within this time of the sandbox's death may not have finished."""


def trials(report: Report, out: Path, answered: Mapping[str, float], end: float) -> Counter[str]:
    wrongs: Counter[str] = Counter()
    reported = set()
    for case in report.cases:
        for record in case.records:
            read_trace(out / record.trace)
            tickets = set(TICKET.findall((out / record.trace).read_text()))
            reported |= tickets
            deserved = case.name != BROKEN and bool(tickets & answered.keys())
            wrongs[FALSE_PASS] += record.outcome == "pass" and not deserved
            wrongs[FALSE_FAILURE] += record.outcome == "fail" and case.name != BROKEN
    finished = {ticket for ticket, when in answered.items() if when < end - _FINISHING_SECONDS}
    unlisted = {f"traces/{path.name}" for path in (out / "traces").iterdir()}
    unlisted -= {record.trace for case in report.cases for record in case.records}
    wrongs[LOST] = len(finished - reported) + len(unlisted)
    return wrongs


def residents(temporary: Path, mark: str) -> set[str]:
    """What is on the machine now, of the kinds that a job could leave."""
    ours = (f"sleep {mark}", str(temporary))
    return {
        *(f"container {each['Id']}" for each in engine().api.containers(all=True)),
        *(f"volume {each.name}" for each in engine().volumes.list()),
        *(f"process {n}" for n, p in processes().items() if any(o in p.command for o in ours)),
        *(f"file {path}" for path in temporary.iterdir()),
    }


def leaks(secrets: Iterable[str], folder: Path, *published: object) -> int:
    images = engine().images.list("crewgate-environment")
    texts = [
        *(path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()),
        *(json.dumps([image.attrs, image.history()]) for image in images),
        *map(repr, published),
    ]
    return sum(secret in text for secret in secrets for text in texts)
