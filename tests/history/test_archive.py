import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evaluator.history.archive import HistoryArchive
from evaluator.history.records import run_record_of
from evaluator.history.store import FolderStore
from tests.support.nights import PROMPT, SAID

ARCHIVE = HistoryArchive(store=FolderStore(Path("kept")), suite="crewgate.yaml")


def weeks():
    return sorted(Path("kept/crewgate/runs").iterdir())


def test_nothing_is_kept_unless_asked_and_then_no_text_of_the_model_or_crew(repository):
    assert "no history" in repository.run({"a": "1"}).output
    assert not Path("kept").exists()
    repository.record({"a": "1"})
    kept = "".join(path.read_text() for path in Path("kept/crewgate").rglob("*.*"))
    assert json.loads(weeks()[0].read_text())["format"] == 1
    assert SAID not in kept
    assert PROMPT not in kept
    assert "failing 67%" in Path("kept/crewgate/badge.svg").read_text()


def test_recording_needs_a_folder(repository):
    result = repository.command("run", "--write-history")
    assert (result.exit_code, "--history" in result.output) == (2, True)


def test_writers_at_once_and_repeats_lose_and_duplicate_nothing(repository):
    report = repository.run().report
    records = [run_record_of(report, run=run) for run in range(1, 9)] * 2
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda record: ARCHIVE.add(report, record, badge=False), records))
    assert len(weeks()[0].read_text().splitlines()) == 8
    assert [record.run for record in ARCHIVE.read().runs] == list(range(1, 9))


def test_a_job_that_is_re_run_counts_once_and_does_not_jump_the_queue(repository):
    for run, attempt, ago, problem in [
        (1, 1, 3, None),
        (2, 1, 2, None),
        (1, 2, 1, None),
        (1, 3, 0, "x"),
    ]:
        report = repository.run(days_ago=ago, problem=problem).report
        ARCHIVE.add(report, run_record_of(report, run=run, attempt=attempt), badge=False)
    assert [(record.run, record.attempt) for record in ARCHIVE.read().runs] == [(1, 2), (2, 1)]


def test_replayed_trials_are_not_kept(repository):
    report = repository.run().report
    trial = report.cases[0].records[0].model_copy(update={"replayed": True})
    report.cases[0] = report.cases[0].model_copy(update={"records": [trial]})
    assert [case.trials for case in run_record_of(report).cases.values()] == [[], [0], [0]]


@pytest.mark.parametrize("damage", [b'{"format":1,"id":', b"[]", b"\xff\x00", b'{"format":1}'])
def test_a_damaged_record_excuses_nothing_and_is_left_as_it_is(repository, damage):
    repository.record({"a": "1"}, until=0)
    weeks()[0].write_bytes(weeks()[0].read_bytes() + damage)
    result = repository.run({"a": "1"})
    assert result.exit_code == 1
    assert "damaged line" in result.output
    repository.record(until=0)
    assert weeks()[0].read_bytes().splitlines()[1:-1] == [damage]


def test_old_damage_costs_only_its_line(repository):
    repository.record(until=21)
    weeks()[0].write_text("{")
    repository.record({"a": "1"})
    result = repository.run({"a": "1"})
    assert (result.exit_code, "left out of the trend" in result.output) == (0, True)


@pytest.mark.parametrize("name", ["runs/*", "suite.json"])
def test_a_newer_format_is_refused_and_never_overwritten(repository, name):
    repository.record({"a": "1"}, until=0)
    (file,) = Path("kept/crewgate").glob(name)
    file.write_text('{"format": 2}\n')
    assert repository.run({"a": "1"}).exit_code == 1
    output = repository.record(until=0).output
    assert output.count("Upgrade crewgate.") == 2
    assert file.read_text() == '{"format": 2}\n'


def test_a_folder_that_cannot_be_written_loses_no_result(repository):
    Path("kept").write_text("")
    night = repository.record({"a": "1"})
    assert (night.exit_code, night.report.verdict) == (1, "fail")
    assert "The history was not written" in night.output
