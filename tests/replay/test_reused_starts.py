"""A night on which the first agent is flaky and has a rare route, then pull requests against it."""

import contextlib
import shutil
from dataclasses import replace

import pytest
import yaml
from aiohttp import web

from evaluator.history.keeper import HistoryKeeper
from evaluator.history.trigger import Trigger
from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.replay import RecordingStore
from evaluator.replay.recording import RecordedCall, RecordedTrial
from evaluator.replay.selection import SAMPLE_SIZE, TrialSelector
from tests.support.crews import BILLING, LOOKS_UP, SHIPPING, desk
from tests.support.environments import crew_python
from tests.support.lab import KEY, Lab
from tests.support.model import rule, serve_script
from tests.support.needs import REPOSITORY

TASKS = '[task("Deal with order A1092.", billing), task("Write to the customer.", shipping)]'
NIGHT = ["No idea.", "It is pending, two.", None, "It is pending, four.", "It is pending, five."]
"""What the first agent says in each trial. With None, it looks the order up."""
TOLD = {"receives": {"agent": SHIPPING, "text": "pending"}}
TIMED = {"seconds": 500}
EDIT = 'shipping.backstory = "Writes briefly."'


def plan_for(lab, environ=None, expect=(TOLD,), budget=None, **options):
    case = {"name": "order", "min_pass_rate": 0.3, "trials": {"min": 5, "max": 5}}
    suite = {"budget": budget or {}, "cases": [case | {"expect": list(expect)}]}
    lab.write({"crewgate.yaml": yaml.safe_dump(suite)})
    stored = {name: lab.folder / ".crewgate" / name for name in ("out", "recordings", "history")}
    given = {"config": lab.folder / "crewgate.yaml", "concurrency": 1}
    return make_plan(RunOptions(**given | stored | options), environ or {})


def pipeline_for(lab, plan, on_main=False):
    keeper = HistoryKeeper(options=plan.options, trigger=Trigger(default_branch=on_main))
    return Pipeline(history=keeper, choose_sandbox=lab.sandbox)


def run(lab, answers=(), on_main=False, **options):
    """Return the case's report, and the requests that reached the model."""
    unsaid = list(answers)

    def answer(body):
        begins = BILLING in str(body["messages"][0]) and len(body["messages"]) == 2
        if text := begins and unsaid and unsaid.pop(0):
            choice = {"index": 0, "message": {"role": "assistant", "content": text}}
            return web.json_response({"model": body["model"], "choices": [choice]})
        return None

    script = [LOOKS_UP, rule(SHIPPING, "Done.")]
    with contextlib.chdir(lab.folder), serve_script(script, answer) as model:
        plan = plan_for(lab, {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}, **options)
        return pipeline_for(lab, plan, on_main).run(plan).cases[0], model.requests


@pytest.fixture(scope="module")
def night(tmp_path_factory, zygotes):
    lab = desk(Lab(tmp_path_factory.mktemp("night"), zygotes, crew_python()), tasks=TASKS)
    case, _ = run(lab, NIGHT, on_main=True, tier="nightly", trials=5)
    assert (case.verdict, case.passed) == ("pass", 4)
    return lab.folder / ".crewgate"


@pytest.fixture
def branch(lab, night):
    shutil.copytree(night, lab.folder / ".crewgate")
    return desk(lab, tasks=TASKS)


def test_an_unchanged_case_replays_each_passing_route_and_no_failure(branch):
    case, requests = run(branch)
    assert (case.verdict, case.replayed, case.trials, case.flaky) == ("pass", 1, 0, False)
    assert requests == []


def test_a_change_on_the_rare_route_alone_is_noticed(branch):
    case, _ = run(desk(branch, tasks=TASKS, look_up='return "Lost."'))
    assert case.divergence.what == f"{BILLING}'s tool result changed"
    assert case.replayed == 0
    outcomes = [record.outcome for record in case.records]
    assert outcomes == ["fail", "fail", "pass", "fail", "pass"]  # The route, then the sample.
    assert case.verdict != "pass"
    assert any("never reached the change" in note for note in case.notes)


def test_an_edit_to_the_last_agent_pays_only_for_it_and_keeps_the_recorded_failure(branch):
    case, requests = run(desk(branch, tasks=TASKS, extra=EDIT))
    assert [record.outcome for record in case.records] == ["fail"] + ["pass"] * 4
    assert all(SHIPPING in str(body["messages"][0]) for body in requests)
    assert not any("never reached the change" in note for note in case.notes)
    for start in filter(None, NIGHT):
        assert any(start in str(body) for body in requests)


def test_starts_are_not_reused_where_they_could_flatter_a_change(branch, monkeypatch):
    def reuses(plan, on_main=False):
        return pipeline_for(branch, plan, on_main).with_history(plan).cases[0].reuses_starts

    def with_minimum(plan, minimum):
        case = plan.cases[0]
        return replace(plan, cases=(replace(case, gate=replace(case.gate, minimum=minimum)),))

    monkeypatch.chdir(branch.folder)
    usual = plan_for(branch)
    assert reuses(usual)
    assert not reuses(usual, on_main=True)
    assert not reuses(plan_for(branch, history=None))
    assert not reuses(with_minimum(usual, 0.5))  # Four passes in five may have been luck.
    for timed in ({"expect": [TOLD, {"limit": TIMED}]}, {"budget": {"trial": TIMED}}):
        plan = plan_for(branch, **timed)
        vars(plan)["outlines"] = usual.outlines  # The history then knows it as the same case.
        assert not reuses(plan)


def trial(route="usual", passed=True):
    call = RecordedCall(provider="openai", path="/", request=None, reply="")
    return RecordedTrial(days=[], calls=[call], route=route, passed=passed)


def chosen(trials):
    selector = TrialSelector()
    for number, each in reversed(list(enumerate(trials, 1))):
        selector.add(number, each)
    return [(each.route, each.passed, each.position) for each in selector.chosen()]


def test_the_sample_is_the_first_trials_started_and_a_later_route_is_kept_outside_it():
    trials = [trial(passed=False), *[trial()] * 20, trial("rare"), trial("lost", passed=False)]
    assert chosen(trials) == [
        ("usual", True, 1),
        ("rare", True, None),
        ("usual", False, 0),
        *(("usual", True, position) for position in range(2, SAMPLE_SIZE)),
    ]


def test_a_sample_with_a_trial_that_could_not_be_recorded_is_not_kept():
    assert chosen([trial(), None, trial()]) == [("usual", True, None)]


def test_a_recording_in_format_3_keeps_its_routes_and_its_sample():
    recording = RecordingStore(REPOSITORY / "tests/released/recording-format-3").read("order")
    assert [each.position for each in recording.routes] == [1, 2]
    assert [recording.sample[position].passed for position in range(5)] == [False] + [True] * 4
