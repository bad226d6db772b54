"""Which runs a baseline is drawn from: automatically, and with `crewgate history`."""

import json
from pathlib import Path

import pytest

from evaluator.history.archive import HistoryArchive
from evaluator.history.baseline import BaselineRuns
from evaluator.history.store import FolderStore

ARCHIVE = HistoryArchive(store=FolderStore(Path("kept")), suite="crewgate.yaml")
DROPPED = Path("kept/crewgate/dropped.jsonl")


def baseline():
    runs = ARCHIVE.read().runs
    return BaselineRuns.among("a", runs[-1].cases["a"], runs)


def history(repository, *words):
    return repository.command("history", *words, "--history", "kept")


def test_a_steady_case_is_compared_with_all_its_weeks(repository):
    repository.suite("a")
    for ago in (55, 40, 28, 14, 1):
        repository.record(until=ago)
    assert repository.run().cases["a"].baseline.trials == 25


def test_a_bad_night_leaves_the_baseline_after_one_healthy_night(repository):
    repository.record(nights=3, until=3)
    repository.record({"a": "1"}, until=2)
    assert (baseline().tally()[0], baseline().before_drop.tally()) == (0, (15, 15))
    repository.record()
    assert (baseline().tally(), baseline().before_drop) == ((20, 20), None)
    result = repository.run({"a": "1"})
    assert (result.exit_code, result.cases["a"].baseline.status) == (1, "new failure")
    marked = ['baseline of "a"' in line for line in history(repository, "list").output.splitlines()]
    assert marked == [False, False, False, False, True, False]


def test_a_lasting_drop_is_the_baseline_and_the_old_level_is_remembered(repository):
    repository.record(nights=6, until=5)
    repository.record({"a": "1."}, nights=4)
    passed, trials = baseline().tally()
    assert (len(baseline().runs), passed / trials) == (4, pytest.approx(0.5, abs=0.1))
    assert baseline().before_drop.tally() == (30, 30)


def test_a_dropped_run_excuses_nothing_and_can_be_restored(repository):
    repository.record(until=3)
    repository.record({"a": "1"}, nights=2)
    before = {path: path.read_bytes() for path in Path("kept/crewgate").rglob("*.json*")}
    good, *bad = ARCHIVE.read().runs
    assert history(repository, "drop", bad[0].id[:8].upper()).exit_code == 0
    by_date = ["drop", f"{bad[1].at:%Y-%m-%d}", "--reason", "API down\n::error::x"]
    assert "is now left out" in history(repository, *by_date).output
    assert "was already left out" in history(repository, *by_date).output
    assert ARCHIVE.read().runs == [good]
    assert repository.run({"a": "1"}).exit_code == 1
    *_, last = listed = history(repository, "list").output.splitlines()
    assert (len(listed), last.split()[0]) == (4, bad[1].id)
    assert last.endswith("dropped: API down ::error::x")
    assert "counts again" in history(repository, "restore", bad[1].id).output
    assert ARCHIVE.read().runs == [good, bad[1]]
    assert len(DROPPED.read_text().splitlines()) == 3
    assert {path: path.read_bytes() for path in before} == before


def test_an_unknown_or_ambiguous_run_is_refused(repository):
    repository.record(until=0)
    repository.record({"a": "1"}, until=0)
    first, second = ARCHIVE.read().runs
    ambiguous = history(repository, "drop", f"{first.at:%Y-%m-%d}")
    assert ambiguous.exit_code == 2
    assert first.id in ambiguous.output
    assert second.id in ambiguous.output
    for name in ("", "0", "yesterday"):
        unknown = history(repository, "drop", name)
        assert (unknown.exit_code, "history list" in unknown.output) == (2, True)
    assert not DROPPED.exists()


@pytest.mark.parametrize(
    ("line", "said"), [("{", "damaged line"), (json.dumps({"format": 2}), "Upgrade crewgate")]
)
def test_an_unreadable_list_of_dropped_runs_brings_none_back(repository, line, said):
    repository.record({"a": "1"}, nights=2)
    DROPPED.write_text(line)
    result = repository.run({"a": "1"})
    assert (result.exit_code, said in result.output) == (1, True)
    refused = history(repository, "drop", ARCHIVE.stored_runs()[0].id)
    assert (refused.exit_code, said in refused.output, DROPPED.read_text()) == (3, True, line)


def test_a_missing_history_is_explained(repository):
    assert "there is no folder kept" in history(repository, "list").output
    Path("kept").mkdir()
    assert "No run of crewgate.yaml" in history(repository, "list").output
    nowhere = repository.command("history", "list")
    assert (nowhere.exit_code, "--repository OWNER/NAME" in nowhere.output) == (2, True)


@pytest.mark.parametrize(
    ("days", "stale", "used"), [(7, False, True), (20, True, True), (40, True, False)]
)
def test_a_stale_baseline_is_reported(repository, days, stale, used):
    repository.record(until=days)
    report = repository.run().report
    said = f"The baseline is stale: the default branch last ran {days} days ago."
    assert (said in Path(".crewgate/summary.md").read_text()) == stale
    assert (report.baseline is not None) == used
