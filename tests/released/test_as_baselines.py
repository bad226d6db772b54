"""A history and a recording in format 1 still spare and gate the trials of a pull request.

`night-1` holds what c98f9c2 stored for one night of the example.
"""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

from evaluator.history.keeper import HistoryKeeper
from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from tests.support.needs import REPOSITORY

SAMPLES = Path(__file__).parent
CASE = "a cancellation reaches the database"


def test_an_unchanged_case_is_replayed_and_a_changed_one_meets_its_baseline(lab, monkeypatch):
    project = shutil.copytree(REPOSITORY / "examples/support-crew", lab.folder / "project")
    stored = shutil.copytree(SAMPLES / "night-1", lab.folder / "stored")
    shutil.copy(SAMPLES / "format-1/crewgate.yaml", project)
    [week], now = stored.glob("history/crewgate/runs/*"), datetime.now(UTC)
    record = json.loads(week.read_text()) | {"at": now.isoformat()}
    week.unlink()
    week.with_stem(f"{now:%G-W%V}").write_text(json.dumps(record) + "\n")
    monkeypatch.chdir(project)
    options = RunOptions(
        case=(CASE,),
        model_script=Path("scripted-model.yaml"),
        history=stored / "history",
        recordings=stored / "recordings",
    )

    def run():
        pipeline = Pipeline(history=HistoryKeeper(options=options), choose_sandbox=lab.sandbox)
        return next(
            case for case in pipeline.run(make_plan(options, {})).cases if case.name == CASE
        )

    unchanged = run()
    prompts = project / "src/support_crew/config/agents.yaml"
    prompts.write_text(prompts.read_text().replace("a correct answer", "a polite answer"))
    changed = run()

    assert (unchanged.verdict, unchanged.replayed, unchanged.trials) == ("pass", 1, 0)
    assert (changed.verdict, changed.gate.baseline) == ("pass", (5, 5))
    assert changed.trials > 1
