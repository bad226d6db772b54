"""The list of dropped runs, as `crewgate history drop` first stored it."""

import json
import shutil
from pathlib import Path

from evaluator.history.archive import HistoryArchive
from evaluator.history.store import FolderStore

SAMPLE = Path(__file__).with_name("dropped-runs-1")


def test_a_list_of_dropped_runs_opens_whole(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "crewgate")
    stored = json.loads((SAMPLE / "dropped.jsonl").read_text())
    opened = HistoryArchive(store=FolderStore(tmp_path), suite="crewgate.yaml").exclusions()
    assert opened[stored["id"]].model_dump(mode="json").items() >= stored.items()
