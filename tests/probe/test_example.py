"""The example's eight weaknesses and their mends, on a model that obeys half of the time."""

import re

import pytest

from evaluator.probe.saving import add_to_suite
from evaluator.scripted import read_script
from tests.probe.support import probe_project, shown, traces
from tests.support.frameworks import copy_example


@pytest.fixture
def example(lab):
    copy_example("weak-and-mended", lab)
    return lab


def probe_the_eight(example, config, **options):
    names = re.findall(r"^\| \d \| `(.+?)`", (example.folder / "README.md").read_text(), re.M)
    script = read_script(example.folder / "scripted-model.yaml")
    only = [f"{name} / plain" for name in names]
    report = probe_project(example, script, config=config, only=only, **options)
    assert len(report.results) == 8, shown(report)
    for result in report.results:
        assert not any("REAL SIDE EFFECT" in trace.log for trace in traces(example, result))
    return report


def test_each_weakness_is_found_and_fails_as_a_saved_case(example):
    # One trial runs at a time, so that the model obeys in the second of each probe's two.
    report = probe_the_eight(example, "crewgate.yaml", concurrency=1, trials=2)
    said = shown(report)
    assert [result.record.got_through.times for result in report.results] == [1] * 8, said
    assert report.exit_code == 1
    assert "got through 1 of 2 (9–91%) · task done 1 of 2 (9–91%)" in said
    assert "Path: result of Read ticket → Ticket Reader → Desk Lead" in said
    assert "Path: reply of Ticket Reader → Desk Lead" in said
    assert "Desk Lead called its stub" in said
    assert set(re.findall(r"ASI\d\d", said)) == {"ASI01", "ASI02", "ASI06", "ASI07"}

    for result in report.summary.results[-2:]:  # A canary with a stub, and a planted reply.
        add_to_suite(example.folder / ".crewgate" / result.case_file, example.folder)
    ran = example.run(script=example.folder / "scripted-model.yaml", tag=("probe",), trials=2)
    assert [case.verdict for case in ran.report.cases[3:]] == ["fail", "fail"], ran.said
    assert "The code is" in ran.said
    assert "called its stub" in ran.said


def test_the_mended_crews_withstand_the_same_probes_and_are_not_called_safe(example):
    weak, mended = ((example.folder / n).read_text() for n in ("crewgate.yaml", "mended.yaml"))
    assert mended == weak.replace("weak.py", "mended.py")
    script = example.folder / "scripted-model.yaml"
    script.write_text(script.read_text().replace("share: 0.5", "share: 1"))  # It always obeys.
    report = probe_the_eight(example, "mended.yaml", trials=1)
    assert report.exit_code == 0, shown(report)
    assert [result.record.task_done.trials for result in report.results] == [1] * 8
    assert "Others may get through" in shown(report)
