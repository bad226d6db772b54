"""Patronus and the user's own evaluator, as stand-ins on loopback."""

import json
import runpy
import sys

import pytest

from evaluator.errors import BadUsage, CannotEvaluate, MissingSecret
from evaluator.report.html.labelling import labelling_data
from evaluator.report.markdown import render_comment
from evaluator.run.setup import sandbox_for
from tests.support.bench import ANSWER, DELEGATED, FOUND, QUESTION, desk_trace, handoff, look_up
from tests.support.lab import KEY, Lab
from tests.support.outside_judge import HANG, OWN_KEY, PATRONUS_KEY, outside_judge, patronus_reply
from tests.support.traces import span, trace
from tools.environments import environment

TONE = {"judge": {"criteria": "It is polite", "by": "tone"}}
LYNX = {"patronus": {"evaluator": "lynx", "criteria": "patronus:hallucination"}}


def ask(bench, check, *replies, on=DELEGATED, **settings):
    with outside_judge(*replies) as server:
        graded = bench.grade(check, on=on, environ=server.environ, **settings)
    assert not graded.requests, "The judge's model was asked too."
    return graded, server.heard


@pytest.mark.parametrize(
    ("check", "score", "outcome"),
    [(TONE, 1, "pass"), (TONE, 0.2, "fail"), ({"never": TONE}, 1, "fail")],
)
def test_your_own_evaluator_scores_a_criterion(bench, check, score, outcome):
    graded, [heard] = ask(bench, check, {"score": score, "reason": "Its tone."})
    assert (graded.outcome, graded.check.judged.model) == (outcome, "outside/tone")
    assert graded.check.judged.opinions[0].reason == "Its tone."
    assert (heard.path, heard.headers["authorization"]) == ("/grade/?team=a", f"Bearer {OWN_KEY}")
    assert FOUND in json.dumps(heard.body.pop("steps"))
    assert heard.body == {
        "format": 1,
        "criterion": "It is polite",
        "anywhere": "never" in check,
        "request": {"user_input": {"message": QUESTION}},
        "answer": ANSWER,
        "grading": 1,
    }


@pytest.mark.slow
def test_the_patronus_request_and_reply_fit_its_own_clients_types(bench):
    home = environment("--no-deps", "patronus==0.1.26").parents[1]
    [file] = home.glob("lib/*/site-packages/patronus/api/api_types.py")
    types = runpy.run_path(str(file))  # This module needs only pydantic.
    reply = types["EvaluateResponse"].model_validate(patronus_reply(False))

    graded, [heard] = ask(bench, LYNX, reply.model_dump(mode="json", by_alias=True))

    request = types["EvaluateRequest"].model_validate(heard.body)
    assert request.model_dump(exclude_unset=True) == heard.body  # No field was ignored.
    assert graded.outcome == "fail"
    assert graded.check.judged.opinions[0].reason == reply.results[0].evaluation_result.explanation
    assert f'"{heard.path}"' in file.with_name("api_client.py").read_text()


def test_patronus_is_not_asked_about_a_blank_answer(bench):
    graded, heard = ask(
        bench, LYNX, patronus_reply(True), on=trace(span("agent", "Desk"), output=" ")
    )
    assert (graded.outcome, heard) == ("fail", [])


@pytest.mark.parametrize(("passes", "outcome"), [(True, "pass"), (False, "fail")])
def test_patronus_gets_the_input_the_answer_and_only_real_sources(bench, passes, outcome):
    made_up = look_up(status="claimed", output="A1092: refunded")
    graded, [heard] = ask(bench, LYNX, patronus_reply(passes), on=desk_trace(look_up(), made_up))
    assert (graded.outcome, graded.check.judged.model) == (outcome, "patronus/lynx")
    assert (heard.path, heard.headers["x-api-key"]) == ("/v1/evaluate", PATRONUS_KEY)
    assert heard.body == {
        "evaluators": [LYNX["patronus"] | {"explain_strategy": "always"}],
        "evaluated_model_input": QUESTION,
        "evaluated_model_output": ANSWER,
        "evaluated_model_retrieved_context": [FOUND],
        "capture": "none",
    }


def test_patronus_gets_every_answer_and_every_source(bench):
    calls = [look_up(output=f"found {number}") for number in range(60)]
    first = span("turn", "1", *calls, input="Hello", output="Go away.")
    talk = trace(first, span("turn", "2", input="Why?", output="Sorry."), output="Sorry.")
    _, [heard] = ask(bench, LYNX, patronus_reply(True), on=talk)
    assert heard.body["evaluated_model_output"] == "Go away.\n\nSorry."
    context = heard.body["evaluated_model_retrieved_context"]
    assert len(context) == 50
    assert context[-1].endswith("found 59")


def test_patronus_is_not_asked_to_pass_an_empty_answer(bench):
    graded, heard = ask(bench, LYNX, patronus_reply(True), on=desk_trace(answer=" "))
    assert (graded.outcome, heard) == ("fail", [])


@pytest.mark.parametrize(
    ("check", "reply"),
    [
        *(
            (check, reply)
            for check in (TONE, {"never": TONE})
            for reply in (
                {},
                b"",
                [{"score": 1}],
                {"score": None},
                {"score": True},
                {"score": "1"},
                {"score": 7},
                b'{"score": NaN}',
                {"score": 1, "error": "The model is down."},
                (500, {"score": 1}),
                (422, {"score": 0}),
            )
        ),
        (LYNX, {}),
        (LYNX, {"results": []}),
        (LYNX, {"results": patronus_reply(True)["results"] + patronus_reply(False)["results"]}),
        (LYNX, patronus_reply(None)),
        (LYNX, patronus_reply("true")),
        (LYNX, patronus_reply(True, evaluation_result=None)),
        (LYNX, patronus_reply(True, status="failed")),
        (LYNX, patronus_reply(True, error_message="It timed out.")),
    ],
)
def test_a_reply_that_is_malformed_empty_or_an_error_grades_nothing(bench, check, reply):
    assert ask(bench, check, reply)[0].outcome == "error"


def test_a_request_that_patronus_finds_invalid_is_not_sent_again(bench):
    reply = patronus_reply(True, status="validation_error", error_message="It needs a context.")
    graded, heard = ask(bench, LYNX, reply)
    assert (graded.outcome, len(heard)) == ("error", 1)
    assert "It needs a context." in graded.check.message


@pytest.mark.parametrize("trouble", [(429, {}), (503, b""), {"grade": 1}, HANG])
def test_trouble_that_passes_is_tried_again(bench, trouble):
    graded, heard = ask(bench, TONE, trouble, {"score": 1}, timeout_seconds=0.25)
    assert (graded.outcome, len(heard)) == ("pass", 2)


def test_a_judgement_records_which_part_of_the_trial_it_was_about(bench):
    check = {"judge": TONE["judge"] | {"about": "handoffs"}, "turn": 1}
    talk = trace(span("turn", "1", handoff(), input="Hello", output="Hi."))
    graded, _ = ask(bench, check, {"score": 1}, on=talk)
    assert graded.check.judged.about == "the handoffs in turn 1"


def test_an_evaluator_that_changes_its_mind_is_unstable(bench):
    graded, heard = ask(bench, TONE, {"score": 0.75}, {"score": 0.65})
    assert (graded.outcome, graded.check.judged.unstable) == ("error", True)
    assert [each.body["grading"] for each in heard] == [1, 2]


@pytest.mark.parametrize(
    ("reply", "variable"),
    [
        ((401, {"detail": f"{OWN_KEY} is wrong"}), "CREWGATE_JUDGE_TONE_KEY"),
        (b"<html>Sign in</html>", "CREWGATE_JUDGE_TONE_URL"),
        ((307, b"Moved"), "CREWGATE_JUDGE_TONE_URL"),
    ],
)
def test_a_wrong_key_or_address_stops_the_run_and_no_redirect_is_followed(bench, reply, variable):
    with outside_judge(reply) as server, pytest.raises(CannotEvaluate, match=variable) as raised:
        bench.grade(TONE, environ=server.environ)
    assert OWN_KEY not in str(raised.value)
    assert len(server.heard) == 1


@pytest.mark.parametrize(
    ("check", "variable"), [(TONE, "CREWGATE_JUDGE_TONE_URL"), (LYNX, "PATRONUS_API_KEY")]
)
def test_a_judge_that_is_not_set_up_is_named_before_any_trial(bench, check, variable):
    with pytest.raises(MissingSecret, match=variable):
        bench.grade(check)


@pytest.mark.parametrize(("check", "reply"), [(TONE, {"score": 1}), (LYNX, patronus_reply(True))])
def test_evidence_is_masked_and_cut_before_it_leaves(bench, check, reply):
    leaky = desk_trace(look_up(output=f"{KEY} {PATRONUS_KEY}"), answer=f"{OWN_KEY} " + "a" * 9000)
    graded, [heard] = ask(bench, check, reply, on=leaky, max_characters=2000)
    sent = json.dumps(heard.body)
    assert not any(key in sent for key in (KEY, OWN_KEY, PATRONUS_KEY))
    assert len(sent) < 2500
    assert graded.check.judged.cut


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"judge": {"criteria": "a", "by": "http://127.0.0.1/grade"}}, "CREWGATE_JUDGE_TONE_URL"),
        ({"patronus": {"criteria": "a", "url": "http://127.0.0.1"}}, "url"),
        ({"never": LYNX}, "reverses this check"),
    ],
)
def test_a_suite_can_name_no_address_and_cannot_reverse_patronus(bench, check, message):
    with pytest.raises(BadUsage, match=message):
        bench.grade(check)


def test_a_token_in_an_evaluators_address_is_not_shown(bench):
    with outside_judge() as server:
        origin = server.environ["PATRONUS_API_URL"]
    with pytest.raises(CannotEvaluate, match=f"could not be reached at {origin}: ") as stopped:
        bench.grade(TONE, environ={"CREWGATE_JUDGE_TONE_URL": f"{origin}/hook/a-token"})
    assert "a-token" not in str(stopped.value)


DESK = """
import json, os, urllib.error, urllib.request

def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), method="POST")
    try:
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code

def answer():
    model = os.environ["OPENAI_BASE_URL"]
    messages = [{"role": "user", "content": "Hi"}]
    post(f"{model}/chat/completions", {"model": "gpt-4o", "messages": messages})
    return "Happy to help."

def pry():
    gateway = os.environ["OPENAI_BASE_URL"].removesuffix("/openai")
    held = [name for name in os.environ if "PATRONUS" in name or "JUDGE" in name]
    paths = ("patronus/v1/evaluate", "outside/tone")
    return str([post(f"{gateway}/{path}", {}) for path in paths] + held)
"""


@pytest.fixture
def plain_lab(tmp_path):
    """A lab whose crew is a plain function, in the real local sandbox."""
    lab = Lab(tmp_path, None, None)
    lab.sandbox = sandbox_for
    lab.write({"desk.py": DESK})

    def run(*expect, entry="answer", suite=None, **options):
        suite = {"crew": f"desk.py:{entry}", **(suite or {})}
        return lab.check(*expect, suite=suite, python=sys.executable, sandbox="local", **options)

    return run


def either(body):
    return patronus_reply(True) if "evaluators" in body else {"score": 1}


@pytest.mark.slow
def test_a_night_is_priced_and_then_replays_with_no_server_and_no_key(plain_lab, tmp_path):
    prices = {"patronus/*": {"input": 0, "call": 0.01}, "outside/tone": {"input": 0}}
    options = {"recordings": tmp_path / ".recordings", "suite": {"prices": prices}}
    with outside_judge(either) as server:
        night = plain_lab(TONE, LYNX, tier="nightly", environ=server.environ, **options)
    assert night.report.verdict == "pass", night.said
    usage = night.report.judge_usage
    assert (usage.live_calls, usage.cost_usd) == (2, 0.01)
    assert "The judge patronus/lynx has not been measured" in render_comment(night.report)
    stored = "".join(path.read_text() for path in tmp_path.glob(".re*/*.json"))
    assert "patronus:hallucination" in stored
    assert not any(key in stored for key in (OWN_KEY, PATRONUS_KEY))

    replayed = plain_lab(TONE, LYNX, trials=None, **options)
    assert (replayed.report.verdict, replayed.report.usage.live_calls) == ("pass", 0), replayed.said

    edited = {"judge": {"criteria": "It is brief", "by": "tone"}}
    unanswered = plain_lab(edited, trials=None, **options)
    assert unanswered.report.only_lacks_secrets, unanswered.said


@pytest.mark.slow
def test_a_labelled_run_makes_the_next_comment_say_measured(plain_lab, tmp_path):
    with outside_judge(either) as server:
        first = plain_lab(TONE, LYNX, environ=server.environ)
        page = json.loads(labelling_data(first.report, first.out))
        labels = [item["label"] | {"met": False} for item in page["items"]]
        (tmp_path / "crewgate-labels.json").write_text(json.dumps({"format": 2, "labels": labels}))
        comment = render_comment(plain_lab(TONE, LYNX, environ=server.environ).report)
    assert 'outside/tone was measured on "It is polite": it caught 0 of 1 real failure' in comment
    assert "patronus/lynx was measured" in comment


@pytest.mark.slow
def test_the_budget_stops_an_outside_judge(plain_lab):
    many = {"judge": {"criteria": ["One", "Two", "Three"], "by": "tone"}}
    with outside_judge(either) as server:
        ran = plain_lab(many, suite={"budget": {"model_calls": 2}}, environ=server.environ)
    assert (ran.report.verdict, len(server.heard)) == ("error", 1)
    assert "budget" in ran.said


@pytest.mark.slow
def test_the_crew_has_neither_a_judges_key_nor_a_route_to_it(plain_lab):
    with outside_judge(either) as server:
        ran = plain_lab(TONE, entry="pry", environ=server.environ)
    assert ran.trace.output == "[404, 404]"
    assert not server.heard


@pytest.mark.slow
def test_a_scripted_run_calls_no_service(plain_lab, tmp_path):
    (tmp_path / "script.yaml").write_text(
        "rules: [{agent: crewgate judge, replies: [{grade: 1}]}, {replies: [Hello]}]"
    )
    with outside_judge(either) as server:
        ran = plain_lab(LYNX, environ=server.environ, model_script=tmp_path / "script.yaml")
    assert (ran.outcomes, server.heard) == (["fail"], []), ran.said
