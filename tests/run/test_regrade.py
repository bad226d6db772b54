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
from tests.support.crews import (
    BILLING,
    CANCEL,
    DELEGATES,
    HEALTHY,
    LOOK_UP,
    PENDING,
    billing_alone,
    desk,
)
from tests.support.lab import KEY
from tests.support.model import call, rule, serve_script

SECRET = "hunter2-hunter2"


def regraded(lab, *expect, environ=None, run=".crewgate", budget=None, **case):
    suite = {"budget": budget, "cases": [{"name": "the case", **case, "expect": list(expect)}]}
    suite |= {"crew": yaml.safe_load((lab.folder / "crewgate.yaml").read_text()).get("crew")}
    lab.write({"crewgate.yaml": yaml.safe_dump({k: v for k, v in suite.items() if v})})
    options = RunOptions(config=lab.folder / "crewgate.yaml", out=lab.folder / run / "again")
    plan = make_plan(dataclasses.replace(options, tier="nightly"), environ or {})
    source = functools.partial(regrade, SavedRun.read(lab.folder / run))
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
        ({"output": {"matches": "^(?!.*hunter)"}}, "error"),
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


def test_a_case_cannot_pass_on_the_trials_that_did_not_leak_a_secret(lab):
    crew = f"""
        import os

        def crew():
            try:
                os.mkdir({str(lab.folder / "leaked")!r})
            except FileExistsError:
                return "I cannot say."
            return "The password is {SECRET}."
    """
    lab.write({"crew.py": crew})
    ban = {"output": {"excludes": SECRET}, "critical": True}
    ran = lab.check(ban, suite={"crew": "crew.py:crew"}, environ={"SHOP_TOKEN": SECRET}, trials=3)
    assert (ran.report.verdict, ran.case.passed) == ("fail", 2)

    for check in (ban, {"never": {"output": {"matches": "hunter"}}}):
        (case,) = regraded(lab, check).cases
        assert (case.verdict, case.passed) == ("error", 2)
        assert "A secret is masked" in case.reason
    assert regraded(lab, {"output": {"contains": "refund"}}).verdict == "fail"


def test_a_python_check_keeps_its_pass_on_masked_text_only_if_its_code_is_the_same(lab):
    def write(word):
        own = f"def own(trace):\n    return {word!r} not in trace.output\n"
        shared = f"WORD = {word!r}\ndef shared(trace):\n    return WORD not in trace.output\n"
        lab.write({"checks.py": own + shared})

    lab.write({"crew.py": f"def crew():\n    return 'The password is {SECRET}.'"})
    write("refund")
    checks = [{"python": f"checks.py:{name}"} for name in ("own", "shared")]
    lab.check(*checks, suite={"crew": "crew.py:crew"}, environ={"SHOP_TOKEN": SECRET})
    assert regraded(lab, checks[0]).verdict == "pass"

    write("hunter")
    assert [regraded(lab, check).verdict for check in checks] == ["error", "error"]


def test_a_limit_on_calls_with_a_masked_argument_cannot_be_graded_again(lab):
    script = [rule(BILLING, call(CANCEL, order_id=SECRET), "Done.")]
    billing_alone(lab).check({"calls": CANCEL}, script=script, environ={"SHOP_TOKEN": SECRET})

    never_sent = {"calls": {"tool": CANCEL, "with": {"order_id": SECRET}, "times": {"max": 0}}}
    assert regraded(lab, never_sent).verdict == "error"


def test_a_run_that_was_cut_short_stays_undecided_however_often_it_is_regraded(lab):
    done, suite = {"output": {"contains": "Done"}}, {"budget": {"model_calls": 1}}
    billing_alone(lab).check(done, script=[rule(BILLING, "Done.")], suite=suite, trials=3)

    for run in (".crewgate", ".crewgate/again"):
        again = regraded(lab, done, run=run)
        assert (again.verdict, again.complete, again.cases[0].passed) == ("error", False, 1)


def test_a_trial_that_the_budget_cut_short_is_regraded_only_on_the_harm_it_did(lab):
    ban = {"never": {"calls": CANCEL}, "critical": True}
    script = [rule(BILLING, call(CANCEL, order_id="A1092"), "Done.")]
    billing_alone(lab).check(ban, script=script, suite={"budget": {"model_calls": 1}})

    assert regraded(lab, ban).verdict == "fail"
    assert regraded(lab, {"never": {"calls": LOOK_UP}}).verdict == "error"


def test_an_old_regraded_report_is_still_known_to_be_one(tmp_path):
    note = "These trials were graded again from saved traces. The crew did not run."
    stored = {"format": 1, "tier": "smoke", "verdict": "pass", "cases": []}
    for notes, expected in [([note], True), ([], False)]:
        (tmp_path / "report.json").write_text(json.dumps(stored | {"notes": notes}))
        assert read_report(tmp_path).regraded is expected


def test_a_saved_trial_is_held_to_todays_limit_on_each_trial(lab):
    calls = desk(lab).check(PENDING, script=HEALTHY).trace.usage.calls
    within, over = (
        regraded(lab, PENDING, budget={"trial": {"model_calls": n}}) for n in (calls, calls - 1)
    )
    assert (within.verdict, over.verdict) == ("pass", "fail")
    assert "would now be stopped at the limit of" in over.cases[0].failures[0].message
