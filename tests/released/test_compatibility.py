"""What a release offered or stored keeps working. Add to these files, and never edit them."""

import dataclasses
import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

from evaluator.errors import BadSuite, BadUsage
from evaluator.history.archive import HistoryArchive
from evaluator.history.store import FolderStore
from evaluator.replay.recording import RecordingStore, UnreadableRecording
from evaluator.report.reading import read_report, read_trace
from evaluator.report.views import VIEWS, write_views
from evaluator.scripted import read_script
from evaluator.suite import read_suite
from tools.interface import RELEASED, names

SAMPLES = Path(__file__).with_name("format-1")
CASE = "a cancellation reaches the database"
TRACE = "run/traces/003-a-cancellation-reaches-the-database.1.json"
WEEK = "history/crewgate/runs/2026-W52.jsonl"


def assert_whole(stored, opened):
    """Nothing that was stored is lost or changed. Newer fields may stand beside it."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_whole(value, opened[key])
    elif isinstance(stored, list):
        for old, new in zip(stored, opened, strict=True):
            assert_whole(old, new)
    else:
        assert stored == opened


def values_in(data):
    """For files that people write, whose shorthands are spelt out when they are read."""
    if isinstance(data, BaseModel):
        data = dict(data)
    if isinstance(data, dict):
        data = list(data.values())
    return set().union(*map(values_in, data)) if isinstance(data, list | tuple) else {data}


def test_no_public_name_has_gone():
    assert sorted(set(RELEASED.read_text().splitlines()) - names()) == []


def test_every_public_name_is_on_the_list():
    unlisted = names(brief=True) - set(RELEASED.read_text().splitlines())
    assert not unlisted, "run `python -m tools.interface`"


@pytest.mark.parametrize("name", ["run/report.json", "report-with-every-field.json"])
def test_a_report_opens_whole_and_every_view_shows_it(name, tmp_path):
    report = read_report(SAMPLES / name)
    assert_whole(json.loads((SAMPLES / name).read_text()), report.model_dump(mode="json"))
    write_views(report, tmp_path)
    for view in VIEWS:
        assert report.cases[0].name in (tmp_path / view).read_text()


def test_a_trace_opens_whole():
    assert_whole(
        json.loads((SAMPLES / TRACE).read_text()), dataclasses.asdict(read_trace(SAMPLES / TRACE))
    )


def test_a_recording_opens_whole():
    store = RecordingStore(SAMPLES / "recordings")
    assert_whole(json.loads(store.path(CASE).read_text()), store.read(CASE).model_dump(mode="json"))


@pytest.fixture
def samples(tmp_path):
    """A copy. Only recent weeks of a history are read, so its run is laid down as this week's."""
    folder = shutil.copytree(SAMPLES, tmp_path / "samples")
    now = datetime.now(UTC)
    week = (folder / WEEK).rename((folder / WEEK).with_stem(f"{now:%G-W%V}"))
    week.write_text(json.dumps(json.loads(week.read_text()) | {"at": now.isoformat()}) + "\n")
    return folder


def read_history(samples):
    return HistoryArchive(store=FolderStore(samples / "history"), suite="crewgate.yaml").read()


def test_a_history_opens_whole(samples):
    past = read_history(samples)
    run = json.loads((SAMPLES / WEEK).read_text())
    assert_whole(run, past.runs[0].model_dump(mode="json") | {"at": run["at"]})
    suite = json.loads((SAMPLES / "history/crewgate/suite.json").read_text())
    assert_whole(suite, past.suite.model_dump(mode="json"))


def test_a_suites_checks_keep_the_fingerprints_that_its_history_knows_them_by():
    [stored] = (case for case in read_report(SAMPLES / "run").cases if case.name == CASE)
    [case] = (case for case in read_suite(SAMPLES / "crewgate.yaml").cases if case.name == CASE)
    assert [e.fingerprint for e in case.expect] == [c.fingerprint for c in stored.outline.checks]


def test_a_suite_opens_whole():
    stored = yaml.safe_load((SAMPLES / "crewgate.yaml").read_text())
    suite = read_suite(SAMPLES / "crewgate.yaml")
    for written, case in zip(stored.pop("cases"), suite.cases, strict=True):
        assert values_in(written) <= values_in(case.settings)
        assert len(case.expect) == len(stored["expect"]) + len(written["expect"])
    assert values_in(stored) <= values_in(suite.settings)


def test_a_script_opens_whole():
    stored = yaml.safe_load((SAMPLES / "scripted-model.yaml").read_text())
    script = read_script(SAMPLES / "scripted-model.yaml")
    for written, rule in zip(stored["rules"], script.rules, strict=True):
        assert values_in(written) <= values_in(rule)


def make_newer(samples, pattern):
    [file] = samples.glob(pattern)
    file.write_text(re.sub(r'(format"?: ?)1', r"\g<1>99", file.read_text(), count=1))
    return file


@pytest.mark.parametrize(
    ("pattern", "read", "refusal"),
    [
        ("crewgate.yaml", read_suite, BadSuite),
        ("scripted-model.yaml", read_script, BadSuite),
        ("run/report.json", read_report, BadUsage),
        (TRACE, read_trace, BadUsage),
        ("recordings/*", lambda file: RecordingStore(file.parent).read(CASE), UnreadableRecording),
    ],
)
def test_a_newer_format_is_refused_with_advice(samples, pattern, read, refusal):
    file = make_newer(samples, pattern)
    with pytest.raises(refusal, match=r"(?i)format.* upgrade"):
        read(file)


@pytest.mark.parametrize("pattern", ["history/*/runs/*", "history/*/suite.json"])
def test_a_newer_history_is_set_aside_with_advice(samples, pattern):
    make_newer(samples, pattern)
    past = read_history(samples)
    assert not past.runs
    assert re.search(r"format 99.* Upgrade", past.notes[0])
