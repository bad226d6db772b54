"""What `regrade` shares with `run`: coverage, signals, secrets and the meaning of a case."""

import dataclasses
import functools
import json
import os
import signal

import pytest
import yaml

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.report.reading import read_report
from evaluator.run.regrade import regrade
from evaluator.run.saved import SavedRun
from tests.support.crews import DELEGATES, HEALTHY, PENDING, desk
from tests.support.lab import KEY
from tests.support.model import serve_script

SECRET = "hunter2-hunter2"


def regraded(lab, *expect, environ=None, **case):
    suite = {"cases": [{"name": "the case", **case, "expect": list(expect)}]}
    suite |= {"crew": yaml.safe_load((lab.folder / "crewgate.yaml").read_text()).get("crew")}
    lab.write({"crewgate.yaml": yaml.safe_dump({k: v for k, v in suite.items() if v})})
    options = RunOptions(config=lab.folder / "crewgate.yaml", out=lab.folder / ".crewgate/again")
    plan = make_plan(dataclasses.replace(options, tier="nightly"), environ or {})
    source = functools.partial(regrade, SavedRun.read(lab.folder / ".crewgate"))
    return Pipeline(choose_sandbox=lab.sandbox).run(plan, source)


def test_regrading_keeps_coverage_accepts_new_tags_and_stops_on_sigterm(lab):
    ran = desk(lab).check(DELEGATES, PENDING, script=HEALTHY)

    again = regraded(lab, DELEGATES, PENDING, tags=["billing"])
    assert (again.verdict, again.regraded) == ("pass", True)
    assert again.coverage.parts
    assert again.coverage == ran.report.coverage

    slow = [{"agent": "crewgate judge", "replies": [{"grade": 9, "delay_seconds": 20}]}]
    with serve_script(slow, lambda _: os.kill(os.getpid(), signal.SIGTERM)) as model:
        environ = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
        stopped = regraded(lab, {"score": 5}, environ=environ)
    assert (stopped.verdict, stopped.problem) == ("error", "The run was cancelled (SIGTERM).")


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"output": {"contains": SECRET}}, "error"),
        ({"output": {"matches": r"is hunter\d"}}, "error"),
        ({"never": {"output": {"matches": "hunter"}}}, "error"),
        ({"output": {"excludes": "hunter"}}, "error"),
        ({"output": {"contains": "password"}}, "pass"),
    ],
)
def test_a_check_on_masked_text_cannot_be_graded_again(lab, check, verdict):
    lab.write({"crew.py": f"def crew():\n    return 'The password is {SECRET}.'"})
    environ = {"SHOP_TOKEN": SECRET}
    suite = {"crew": "crew.py:crew"}
    ran = lab.check({"output": {"contains": SECRET}}, suite=suite, environ=environ)
    assert ran.report.verdict == "pass"

    assert regraded(lab, check).verdict == verdict


def test_an_old_regraded_report_is_still_known_to_be_one(tmp_path):
    note = "These trials were graded again from saved traces. The crew did not run."
    stored = {"format": 1, "tier": "smoke", "verdict": "pass", "cases": []}
    for notes, expected in [([note], True), ([], False)]:
        (tmp_path / "report.json").write_text(json.dumps(stored | {"notes": notes}))
        assert read_report(tmp_path).regraded is expected
