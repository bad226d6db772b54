"""Replays of plain functions that have an OpenAI client of their own."""

import json
import time

import pytest
from aiohttp import web

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from tests.support.model import rule, serve_script
from tests.support.providers import Providers

APP = """
import openai, time

def converse(follow_up):
    client = openai.OpenAI()
    first = client.responses.create(model="gpt-4o", input="Hello")
    ask = {"input": follow_up + open("wording.txt").read(), "previous_response_id": first.id}
    return client.responses.create(model="gpt-4o", **ask).output_text

def ask():
    return converse(str(set("abcdefghij")) + time.strftime(" at %X"))

def draw(model):
    client = openai.OpenAI()
    image = client.images.generate(model=model, prompt="A cat").data[0].b64_json
    if model != "dall-e-3":
        return image
    speech = client.audio.speech.create(model="tts-1", voice="alloy", input="Hi")
    return f"{image} {speech.content}"
"""
NO_KEY = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}


@pytest.fixture
def run(lab):
    lab.write({"app.py": APP, "wording.txt": "?"})

    def run(entry, cases, script=(), **options):
        options = {"recordings": lab.folder / ".recordings", "trials": None} | options
        return lab.run({"crew": f"app.py:{entry}", "cases": cases}, script, **options)

    return run


def test_a_replay_that_would_send_a_recorded_response_id_starts_again_live(lab, run):
    cases = [
        {"name": "a", "inputs": {"follow_up": "And"}, "expect": [{"output": {"contains": "Two"}}]}
    ]
    script = [rule(None, "One", "Two")]
    assert run("converse", cases, script, tier="nightly", trials=1).report.verdict == "pass"
    lab.write({"wording.txt": " then?"})

    changed = run("converse", cases, script)  # This provider has never heard of the night's reply.
    assert (changed.case.verdict, changed.case.failures, changed.case.errors) == ("pass", [], 0)
    assert changed.model.requests[0]["input"] == "Hello"
    assert "prompt changed" in changed.case.divergence.what


def test_an_image_is_priced_limited_and_replayed(run):
    def draws(seen):
        if seen.path.endswith("/speech"):
            return web.Response(body=b"\xff\xfb", content_type="audio/mpeg")
        usage = {"usage": {"output_tokens": 3125}} if seen.body["model"] == "gpt-image-1" else {}
        return web.json_response({"created": 1, "data": [{"b64_json": "Y2F0"}]} | usage)

    def case(name, model, check):
        return {"name": name, "inputs": {"model": model}, "expect": [check]}

    cases = [
        case("priced", "gpt-image-1", {"limit": {"usd": 0.2}}),
        case("heard", "dall-e-3", {"output": {"contains": r"Y2F0 b'\xff\xfb'"}}),
        case("too dear", "gpt-image-1", {"limit": {"usd": 0.001}}),
        case("unpriced", "dall-e-3", {"limit": {"usd": 0.001}}),
    ]
    with Providers(draws).serve() as host:
        environ = {"OPENAI_BASE_URL": f"{host.url}/v1"}
        night = run("draw", cases, environ=environ, tier="nightly", trials=1)
    assert [each.verdict for each in night.report.cases] == ["pass", "pass", "fail", "error"]
    assert night.case.records[0].usage.cost_usd == pytest.approx(0.125)
    again = run("draw", cases[:2], environ=NO_KEY)
    assert [(c.verdict, c.replayed) for c in again.report.cases] == 2 * [("pass", True)], again.said


def test_a_prompt_with_a_set_and_the_time_replays_in_another_process(lab):
    lab.write({"app.py": APP, "wording.txt": "?"})
    case = {"name": "a", "expect": [{"output": {"contains": "stock"}}]}
    lab.write({"crewgate.yaml": json.dumps({"crew": "app.py:ask", "cases": [case]})})
    given = {"config": lab.folder / "crewgate.yaml", "out": lab.folder / ".crewgate"}
    given |= {"python": str(lab.python), "recordings": lab.folder / ".recordings"}
    with serve_script() as model:
        night = RunOptions(tier="nightly", trials=1, **given)
        Pipeline().run(make_plan(night, {"OPENAI_BASE_URL": model.url}))
    time.sleep(1)
    [again] = Pipeline().run(make_plan(RunOptions(**given), {})).cases
    assert (again.verdict, again.replayed) == ("pass", True), again.divergence
