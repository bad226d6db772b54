"""Each of the soak's audits can fail."""

import math
import subprocess
import uuid

import pytest

from benchmarks.soak import audit
from evaluator.report.model import TrialRecord
from evaluator.report.store import ReportStore
from evaluator.secrets import Redactor
from evaluator.trace import Trace
from tests.support.images import base_image, engine
from tests.support.reports import case, report


def ticket(number):
    return f"ticket-{number:032x}"


def audited(out, outcomes, answered, *, end=math.inf, listed=None, served=None, **fields):
    """The wrongs of a job whose trials ended so, and whose first `answered` had answers at 100."""
    store, records = ReportStore(out, Redactor()), []
    store.begin()
    for number, outcome in enumerate(outcomes):
        name = store.write_trace(0, Trace(trial=number, output=ticket(number)))
        records.append(TrialRecord(number=number, outcome=outcome, trace=name, seconds=1))
    answers = {ticket(number): 100.0 for number in range(answered)}
    return +audit.trials(
        report(case(records=records[:listed], **fields)),
        out,
        answers,
        set(answers if served is None else served),
        end,
    )


@pytest.mark.parametrize(
    ("outcomes", "answered", "more", "wrongs"),
    [
        (["pass", "error"], 1, {}, {}),
        (["pass"], 2, {}, {audit.LOST: 1}),
        (["pass", "error"], 1, {"listed": 1}, {audit.LOST: 1}),
        (["pass"], 2, {"end": 200}, {audit.LOST: 1}),
        ([], audit.CONCURRENCY, {"end": 101, "verdict": "error"}, {}),
        ([], audit.CONCURRENCY + 1, {"end": 101}, {audit.LOST: 1}),
        (["pass", "pass"], 1, {}, {audit.FALSE_PASS: 1}),
        (["pass"], 1, {"name": audit.BROKEN}, {audit.FALSE_PASS: 1}),
        (["pass"], 1, {"served": []}, {audit.FALSE_PASS: 1}),
        (["fail"], 0, {}, {audit.FALSE_FAILURE: 1}),
        ([], 0, {"verdict": "error"}, {audit.GAVE_UP: 1}),
    ],
)
def test_trials_are_held_to_the_providers_record(tmp_path, outcomes, answered, more, wrongs):
    assert audited(tmp_path, outcomes, answered, **more) == wrongs


def test_a_secret_is_found_in_a_hidden_folder_and_in_what_was_published(tmp_path):
    (tmp_path / ".crewgate").mkdir()
    (tmp_path / ".crewgate/trace").write_bytes(b"\xff hunter2")
    assert audit.leaks(["hunter2"], tmp_path, {"main": {"record": b"said hunter2"}}) == 2
    assert audit.leaks(["hunter3"], tmp_path, {"main": {"record": b"said hunter2"}}) == 0


@pytest.mark.docker
def test_each_kind_of_leftover_is_found(tmp_path):
    mark, volume = f"600.{uuid.uuid4().int % 10**9}", engine().volumes.create()
    container = engine().containers.create(base_image(), "true")
    (tmp_path / "scratch").mkdir()
    with subprocess.Popen(["sleep", mark]) as process:
        try:
            found = audit.residents(tmp_path, mark)
        finally:
            process.kill()
            container.remove()
            volume.remove()
    planted = {f"container {container.id}", f"volume {volume.name}", f"process {process.pid}"}
    assert found >= {*planted, f"file {tmp_path / 'scratch'}"}
    assert not audit.residents(tmp_path, mark) & planted
