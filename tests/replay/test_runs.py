"""A recorded night, then pull requests against it, on a real crew."""

import json
import shutil

import pytest
from aiohttp import web
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.report.markdown import render_comment
from tests.support.crews import BILLING, DELEGATES, HEALTHY, PENDING, TRIAGE, desk
from tests.support.environments import crew_python
from tests.support.lab import KEY, Lab
from tests.support.model import rule

SCRIPT = [rule(TRIAGE, "From 9 to 5.", when="When are you open"), *HEALTHY]
NO_KEY = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}
NIGHT = {"tier": "nightly", "trials": 2}
SUITE = {
    "prices": {"scripted": {"input": 10, "output": 30}},
    "env": ["ORDERS_TOKEN"],
    "cases": [
        {
            "name": "order",
            "inputs": {"message": "Is A1092 pending?"},
            "expect": [DELEGATES, PENDING, {"score": {"min": 5}}],
        },
        {
            "name": "hours",
            "inputs": {"message": "When are you open?"},
            "expect": [{"output": {"contains": "9 to 5"}}],
        },
    ],
}
# A fresh id, an address and the trial's folder reach the model on every run.
VOLATILE = 'f"Request {__import__(\'uuid\').uuid4()} by {agent} in {os.getcwd()}: " + "{message}"'


def crew(lab, **changes):
    return desk(lab, tasks=f"[task({VOLATILE}, triage)]", **changes)


def run(lab, suite=SUITE, script=SCRIPT, environ=None, **options):
    environ = {"ORDERS_TOKEN": "a-token-for-orders"} | (environ or {})
    options = {"trials": None, "recordings": lab.folder / ".recordings", **options}
    return lab.run(suite, script, environ=environ, **options)


def standings(ran):
    return [(case.verdict, case.replayed, case.trials) for case in ran.report.cases]


@pytest.fixture(scope="module")
def night(tmp_path_factory, zygotes):
    lab = crew(Lab(tmp_path_factory.mktemp("night"), zygotes, crew_python()))
    ran = run(lab, **NIGHT)
    assert ran.report.verdict == "pass", ran.said
    return lab, ran


@pytest.fixture
def branch(lab, night):
    shutil.copytree(night[0].folder / ".recordings", lab.folder / ".recordings")
    return crew(lab)


def test_a_night_is_live_records_no_key_and_says_who_spent_what(night):
    lab, ran = night
    files = sorted((lab.folder / ".recordings").iterdir())
    assert [path.name.split(".")[0] for path in files] == ["hours", "order"]
    assert not any(KEY in path.read_text() for path in files)
    report = ran.report
    calls = {(spend.role, spend.agent): spend.usage.live_calls for spend in report.spending}
    assert calls == {("crew", TRIAGE): 6, ("crew", BILLING): 4, ("judge", None): 2}
    assert sum(s.usage.cost_usd for s in report.spending) == pytest.approx(report.usage.cost_usd)
    assert "Cost by agent, model and case" in render_comment(report)


def test_a_change_that_the_model_does_not_see_makes_no_live_call(branch):
    branch.write({"README.md": "Better docs."})
    ran = run(branch)
    assert standings(ran) == [("pass", 1, 0)] * 2, ran.report.cases[0].divergence
    assert ran.model.requests == []
    usage = ran.report.usage
    assert (usage.live_calls, usage.replayed_calls, usage.cost_usd) == (0, 6, 0)
    assert ran.report.pass_rate is None
    assert "replayed" in render_comment(ran.report)


def test_a_prompt_edit_goes_live_only_where_that_agent_is_reached(branch):
    ran = run(crew(branch, extra='billing.backstory = "Guesses."'))
    assert standings(ran) == [("pass", 0, 5), ("pass", 1, 0)]
    assert ran.case.usage.replayed_calls == 1
    comment = render_comment(ran.report)
    assert f"{BILLING}'s system prompt changed" in comment
    assert "- Helps.\n+ Guesses." in comment
    partly_replayed = run(branch, SUITE | {"tiers": {"smoke": {"rule": "quick"}}})
    words = ["run", "--dry-run", "--config", str(branch.folder), "--out", str(partly_replayed.out)]
    assert "The cost is unknown" in CliRunner().invoke(crewgate, words).output


def test_a_bug_in_a_tool_is_still_caught(branch):
    ran = run(crew(branch, look_up='return "There is no such order."'))
    assert ran.case.verdict == "fail"
    assert ran.case.divergence.what == f"{BILLING}'s tool result changed"


def stricter():
    cases = [{**SUITE["cases"][1], "expect": [{"output": {"contains": "weekdays"}}]}]
    return {**SUITE, "cases": cases}


def test_a_failing_replay_is_confirmed_by_live_trials(branch):
    ran = run(branch, stricter(), [rule(TRIAGE, "On weekdays.")])
    assert standings(ran) == [("pass", 1, 5)]
    assert ran.case.flaky


def test_with_no_key_a_failing_replay_fails_as_it_is(branch):
    ran = run(branch, stricter(), environ=NO_KEY)
    assert standings(ran) == [("fail", 1, 0)]


@pytest.mark.parametrize("lacking", [NO_KEY, {**NO_KEY, "ORDERS_TOKEN": ""}])
def test_a_fork_replays_what_it_can_and_the_rest_is_not_run(branch, lacking):
    ran = run(crew(branch, extra='billing.backstory = "Guesses."'), environ=lacking)
    assert standings(ran) == [("error", 0, 0), ("pass", 1, 0)]
    assert (ran.report.exit_code, ran.report.only_lacks_secrets) == (3, True)
    assert "not evaluated" in render_comment(ran.report)


def test_a_case_that_stops_passing_at_night_loses_its_recording(branch):
    ran = run(branch, script=[rule(TRIAGE, "From 9 to 5.")], tier="nightly", trials=1)
    assert ran.report.usage.replayed_calls == 0
    assert [path.name.split(".")[0] for path in (branch.folder / ".recordings").iterdir()] == [
        "hours"
    ]


def test_a_damaged_or_newer_recording_is_passed_over(branch):
    hours, order = sorted((branch.folder / ".recordings").iterdir())
    hours.write_text("{")
    order.write_text(json.dumps({"format": 99}))
    ran = run(branch)
    assert standings(ran) == [("pass", 0, 5)] * 2
    assert len([note for note in ran.report.notes if "was skipped" in note]) == 2


def test_a_budget_in_dollars_is_passed_by_no_more_than_the_calls_in_flight(lab):
    ran = run(crew(lab), {**SUITE, "budget": {"usd": 0.0001}}, concurrency=1, tier="nightly")
    assert len(ran.model.requests) == 1
    assert [case.verdict for case in ran.report.cases] == ["error", "error"]
    assert "budget of $0.0001" in ran.report.problem
    assert ran.case.failures == []


@pytest.mark.parametrize("budget", [{"model_calls": 6}, {"usd": 0.03}])
def test_a_small_budget_finishes_some_trials_and_is_not_spread_over_all(lab, budget):
    cases = [{"name": str(n), "expect": [DELEGATES]} for n in range(8)]
    ran = run(desk(lab), {**SUITE, "budget": budget, "cases": cases})
    assert ran.case.verdict == "pass"
    assert "reached its budget" in ran.report.problem


def test_a_judge_that_ends_the_run_does_not_lose_the_trace(lab):
    def refuse_the_judge(body):
        return web.json_response({}, status=401) if body["model"] == "strict" else None

    suite = {**SUITE, "judge": {"model": "strict"}, "cases": SUITE["cases"][:1]}
    ran = run(crew(lab), suite, intercept=refuse_the_judge)
    assert (ran.case.verdict, ran.case.errors) == ("error", 1)
    assert "pending" in ran.trace.output
    assert render_comment(ran.report).count("cannot be used") == 1


def test_a_secret_in_a_prompt_is_not_recorded_and_may_change(lab):
    crew(lab, extra="triage.backstory = f\"Signs in with {os.environ['ORDERS_TOKEN']}.\"")
    suite = {**SUITE, "cases": SUITE["cases"][1:]}
    run(lab, suite, environ={"ORDERS_TOKEN": "open-sesame"}, tier="nightly", trials=1)
    [recording] = lab.folder.glob(".recordings/*")
    assert "Signs in with [redacted]." in recording.read_text()
    assert "open-sesame" not in recording.read_text()
    assert standings(run(lab, suite, environ={"ORDERS_TOKEN": "since-rotated"})) == [("pass", 1, 0)]


def test_a_secret_that_a_stream_repeats_in_pieces_is_not_recorded(lab):
    crew(lab, triage='llm=LLM(model="gpt-4o-mini", stream=True)')
    suite, secret = {**SUITE, "cases": SUITE["cases"][1:]}, "open-sesame-seed"
    pieces = ("From 9 to 5, with ", secret[:7], secret[7:])
    events = ({"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces)
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    options = {"intercept": lambda _: web.Response(text=text, content_type="text/event-stream")}
    ran = run(lab, suite, environ={"ORDERS_TOKEN": secret}, tier="nightly", trials=1, **options)
    assert ran.report.verdict == "pass"
    assert not list(lab.folder.glob(".recordings/*"))
    assert "a reply repeats a secret" in ran.report.notes[0]


def test_a_dry_run_estimates_from_the_last_run(night, monkeypatch):
    lab, ran = night
    monkeypatch.chdir(lab.folder)
    result = CliRunner().invoke(crewgate, ["run", "--dry-run", "--tier", "nightly"])
    assert "10 live trials if every one passes, and 100 at the most" in result.output
    assert f"costs ${ran.report.usage.cost_usd * 10 / 4:.2f}," in result.output
    smoke = CliRunner().invoke(crewgate, ["run", "--dry-run", "--recordings", ".recordings"])
    assert "0 live trials if every one passes" in smoke.output
