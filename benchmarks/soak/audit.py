"""What a job of the soak did wrong, by the provider's record and by what is left on the machine."""

# mypy: allow-untyped-calls

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from benchmarks.soak.faults import TICKET, processes
from evaluator.report.model import Report
from evaluator.report.reading import read_trace
from evaluator.sandbox.docker.images import REPOSITORY
from evaluator.sandbox.docker.volumes import IMAGE_LABEL
from tests.support.images import engine

BROKEN = "says shipped, which it never does"
CONCURRENCY = 8

LOST = "Finished trials missing from a report"
FALSE_PASS = "Trials or jobs that passed without having finished"
FALSE_FAILURE = "Faults that were blamed on the crew"
GAVE_UP = "Jobs that left a case undecided, though their sandbox lived"
MISREPORTED = "Jobs whose exit code, comment or history disagrees with the report"
LEFT = "Containers, volumes, processes and temporary files left"
LEAKS = "Secrets in results, logs, comments, history or an image's metadata"
WRONGS = (LOST, FALSE_PASS, FALSE_FAILURE, GAVE_UP, MISREPORTED, LEFT, LEAKS)

_FINISHING_SECONDS = 5
"""A trial whose last answer came within this time of the sandbox's death may not have finished."""


def trials(
    report: Report, out: Path, answered: Mapping[str, float], served: Set[str], end: float
) -> Counter[str]:
    """`end` is when the sandbox was killed, or infinity."""
    wrongs: Counter[str] = Counter()
    reported = set()
    for case in report.cases:
        for record in case.records:
            read_trace(out / record.trace)
            tickets = set(TICKET.findall((out / record.trace).read_text()))
            reported |= tickets
            deserved = case.name != BROKEN and bool(tickets & answered.keys() & served)
            wrongs[FALSE_PASS] += record.outcome == "pass" and not deserved
            wrongs[FALSE_FAILURE] += record.outcome == "fail" and case.name != BROKEN
    missing = [when for ticket, when in answered.items() if ticket not in reported]
    under_way = min(CONCURRENCY, sum(when > end - _FINISHING_SECONDS for when in missing))
    unlisted = {f"traces/{path.name}" for path in (out / "traces").iterdir()}
    unlisted -= {record.trace for case in report.cases for record in case.records}
    wrongs[LOST] = len(missing) - under_way + len(unlisted)
    wrongs[GAVE_UP] += end == math.inf and bool(report.problem or report.verdicts["error"])
    return wrongs


def residents(temporary: Path, mark: str) -> set[str]:
    """What is on the machine now, of the kinds that a job could leave."""
    ours = (f"sleep {mark}", str(temporary))
    cached = {image.labels.get(IMAGE_LABEL) for image in engine().images.list(REPOSITORY)}
    return {
        *(f"container {each['Id']}" for each in engine().api.containers(all=True)),
        *(f"volume {each.name}" for each in engine().volumes.list() if each.name not in cached),
        *(f"process {n}" for n, p in processes().items() if any(o in p.command for o in ours)),
        *(f"file {path}" for path in temporary.iterdir()),
    }


def image_metadata() -> list[object]:
    return [(each.attrs, each.history()) for each in engine().images.list(REPOSITORY)]


def leaks(secrets: Iterable[str], folder: Path, *published: object) -> int:
    texts = [
        *(path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()),
        *map(repr, published),
    ]
    return sum(secret in text for secret in secrets for text in texts)
