"""What a release offered or stored keeps working. Add to these files, and never edit them."""

import dataclasses
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from evaluator.history.archive import Archive
from evaluator.history.shelf import Folder
from evaluator.replay import Shelf
from evaluator.report.store import read_report, read_trace
from evaluator.scripted import read_script
from evaluator.suite import read_suite
from tools.interface import RELEASED, names

SAMPLES = Path(__file__).with_name("format-1")
CASE = "a cancellation reaches the database"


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


def test_no_public_name_has_gone():
    assert sorted(set(RELEASED.read_text().splitlines()) - names()) == []


def test_every_public_name_is_on_the_list():
    unlisted = names(brief=True) - set(RELEASED.read_text().splitlines())
    assert not unlisted, "run `python -m tools.interface`"


def test_a_report_and_its_trace_open_whole():
    run = SAMPLES / "run"
    assert_whole(
        json.loads((run / "report.json").read_text()), read_report(run).model_dump(mode="json")
    )
    [trace] = (run / "traces").iterdir()
    assert_whole(json.loads(trace.read_text()), dataclasses.asdict(read_trace(trace)))


def test_a_recording_opens_whole():
    shelf = Shelf(SAMPLES / "recordings")
    assert_whole(json.loads(shelf.path(CASE).read_text()), shelf.read(CASE).model_dump(mode="json"))


def test_a_history_opens_whole(tmp_path):
    """Only recent weeks are read, so the sample is laid down as this week's."""
    folder = shutil.copytree(SAMPLES / "history", tmp_path / "history")
    [week] = folder.rglob("*.jsonl")
    now = datetime.now(UTC)
    stored = json.loads(week.read_text())
    week.unlink()
    week.with_stem(f"{now:%G-W%V}").write_text(json.dumps(stored | {"at": now.isoformat()}) + "\n")
    past = Archive(shelf=Folder(folder), suite="crewgate.yaml").read()
    assert_whole(stored, past.runs[0].model_dump(mode="json") | {"at": stored["at"]})
    suite = json.loads((folder / "crewgate/suite.json").read_text())
    assert_whole(suite, past.suite.model_dump(mode="json"))


def test_a_suites_checks_keep_the_fingerprints_that_its_history_knows_them_by():
    [stored] = (case for case in read_report(SAMPLES / "run").cases if case.name == CASE)
    [case] = (case for case in read_suite(SAMPLES / "crewgate.yaml").cases if case.name == CASE)
    assert [e.fingerprint for e in case.expect] == [c.fingerprint for c in stored.outline.checks]


def test_a_script_opens():
    assert read_script(SAMPLES / "scripted-model.yaml").rules[0].replies[0].call.tool
