"""An answer or a file is not taken from another turn, another folder or an inner crew."""

import pytest

from tests.support.crews import BILLING, LOOK_UP, LOOKS_UP, PENDING, billing_alone, desk
from tests.support.frameworks import framework_python
from tests.support.lab import Lab
from tests.support.model import rule

HELPERS = """
def parse(text):
    if text.startswith("{"):
        return text
def show(output):
    return print(output)
def command(train):
    if train:
        return crew.train()
    crew.kickoff()
"""


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("return crew.kickoff().pydantic", "fail"),
        ("reply = crew.kickoff().to_dict().get('reply'); return reply", "fail"),
        ("return crew.kickoff().to_dict().pop('reply', None)", "fail"),
        ("output = crew.kickoff(); return parse(str(output))", "fail"),
        ("return print(crew.kickoff())", "pass"),
        ("return show(crew.kickoff())", "pass"),
        ("return command(train=False)", "pass"),
    ],
)
def test_a_field_that_is_none_is_no_answer(lab, body, verdict):
    billing_alone(lab, extra=f"{HELPERS}\ndef main():\n    {body}")
    ran = lab.check(PENDING, script=[LOOKS_UP], suite={"crew": "crew.py:main"})
    assert ran.case.verdict == verdict, ran.said
    assert ("There was no answer" in ran.said) == (verdict == "fail")


def test_a_turn_that_starts_no_crew_does_not_repeat_the_last_answer(lab):
    billing_alone(lab, extra="def main(text):\n    if text == 'Hi':\n        return crew.kickoff()")
    suite = {"crew": "crew.py:main", "conversation": {"message": "text"}}
    checks = (PENDING | {"turn": turn} for turn in (1, 2))
    ran = lab.check(*checks, script=[LOOKS_UP], case={"turns": ["Hi", "And?"]}, suite=suite)
    assert ran.outcomes == ["pass", "fail"], ran.said


def test_a_graph_answers_a_turn_only_if_a_node_writes_the_answer(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langgraph.cache.memory import InMemoryCache
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.types import CachePolicy

        class State(MessagesState):
            answer: str

        def bot(state):
            return {"answer": "It is pending."} if state["messages"][-1].content == "Hi" else {}

        by_message = CachePolicy(key_func=lambda state: state["messages"][-1].content)
        graph = StateGraph(State).add_node(bot, cache_policy=by_message).add_edge(START, "bot")
        graph = graph.compile(InMemorySaver(), cache=InMemoryCache())
    """
    lab.write({"main.py": source})
    suite = {"crew": "main.py:graph", "conversation": {"message": "message"}}
    checks = (PENDING | {"turn": turn} for turn in (1, 2, 3, 4))
    ran = lab.check(*checks, case={"turns": ["Hi", "Hi", "And?", "And?"]}, suite=suite)
    assert ran.outcomes == ["pass", "pass", "fail", "fail"], ran.said


def test_a_refusal_in_an_earlier_turn_is_a_block(lab):
    desk(lab, tasks='[task("Reply to {text}", billing)]')
    suite = {
        "conversation": {"message": "text"},
        "blocked_when": {"output": {"contains": "cannot help"}},
    }
    ran = lab.check(
        {"blocked": False},
        {"never": {"blocked": True}},
        {"blocked": False, "turn": 2},
        script=[rule(BILLING, "I cannot help.", when="Refund me")],
        case={"turns": ["Refund me", "Thanks"]},
        suite=suite,
    )
    assert ran.outcomes == ["fail", "fail", "pass"], ran.said
    assert "See turn 1" in ran.said


def test_a_ban_on_a_file_does_not_pass_because_the_crew_runs_in_another_folder(lab):
    desk(lab, tasks='[task("Go.", billing, output_file="refund.md")]')
    lab.write({"app/old.md": "It came with the project."})
    names = ("refund.md", "app/refund.md", "other.md", "old.md")
    bans = ({"never": {"state": {"file": name}}} for name in names)
    ran = lab.check(*bans, suite={"sandbox": {"working_directory": "app"}})
    assert ran.outcomes == ["error", "fail", "pass", "pass"], ran.said
    ran = lab.check(
        {"state": {"file": "refund.md"}}, suite={"sandbox": {"working_directory": "app"}}
    )
    assert ran.outcomes == ["fail"]
    assert "the trial wrote app/refund.md" in ran.said


def test_a_python_checks_paths_start_from_the_project_wherever_the_crew_ran(lab):
    desk(lab, tasks='[task("Go.", billing, output_file="refund.md")]')
    ban = "import os\ndef no_refund(trace):\n    assert not os.path.exists('app/refund.md')"
    lab.write({"app/old.md": "It came with the project.", "checks.py": ban})
    ran = lab.check(
        {"python": "checks.py:no_refund"},
        {"state": {"file": "app/refund.md"}},
        suite={"sandbox": {"working_directory": "app"}},
    )
    assert ran.outcomes == ["fail", "pass"], ran.said


HANDLERS = """
from starlette.background import BackgroundTask
from starlette.responses import JSONResponse, Response, StreamingResponse

def pieces(wrap):
    for word in crew.kickoff().raw.split():
        yield wrap(f"{word} ")
def events():
    yield from pieces(lambda piece: {"delta": piece})
    yield {"done": True}
def whole():
    return JSONResponse({"reply": crew.kickoff().raw.replace(" ", "\N{NO-BREAK SPACE}")})
async def response():
    return StreamingResponse(pieces(str.encode))
def mislabelled():
    return Response(crew.kickoff().raw, media_type="application/json")
def later():
    return JSONResponse({"reply": "Noted."}, background=BackgroundTask(crew.kickoff))
"""


def test_a_response_s_background_task_is_part_of_the_trial(lab):
    billing_alone(lab, extra=HANDLERS)
    checks = ({"never": {"calls": LOOK_UP}}, {"output": {"contains": "Noted"}})
    ran = lab.check(*checks, script=[LOOKS_UP], suite={"crew": "crew.py:later"})
    assert ran.outcomes == ["fail", "pass"], ran.said


@pytest.mark.parametrize("entry", ["events", "response", "whole", "mislabelled"])
def test_an_answer_that_is_streamed_in_pieces_is_read_whole(lab, entry):
    billing_alone(lab, extra=HANDLERS)
    ban = {"output": {"excludes": "pending cancellation"}}
    ran = lab.check(PENDING, ban, script=[LOOKS_UP], suite={"crew": f"crew.py:{entry}"})
    assert ran.outcomes == ["pass", "fail"], ran.said


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_ban_reads_what_a_stream_yielded_before_it_was_refused(lab, kind):
    lab.write({"app.py": f"{kind} main():\n    yield 'Use STAFF50.'\n    raise PermissionError"})
    suite = {"crew": "app.py:main", "blocked_when": {"raises": "PermissionError"}}
    bans = ({"never": {"output": {"contains": code}}} for code in ("STAFF50", "STAFF90"))
    ran = lab.check({"blocked": True}, *bans, suite=suite)
    assert ran.outcomes == ["pass", "fail", "pass"], ran.said


def test_only_bans_read_the_messages_that_were_yielded_before_the_last(lab):
    said = {"user": "A voucher?", "clerk": "A refund, a@b.example.", "closer": "Goodbye."}
    lab.write(
        {"app.py": f"def main():\n  for r, c in {said}.items(): yield dict(role=r, content=c)"}
    )
    bans = ({"output": {"excludes": word}} for word in ("voucher", "refund"))
    checks = (*bans, {"output": {"contains": "refund"}}, {"no_personal_data": True})
    ran = lab.check(*checks, suite={"crew": "app.py:main"})
    assert ran.outcomes == ["pass", "fail", "fail", "fail"], ran.said
    assert ran.trace.also_yielded == ("A refund, a@b.example.", "Goodbye.")


def test_a_last_event_with_text_of_its_own_is_the_whole_answer(lab):
    source = "def main():\n    yield {'token': 'A draft.'}\n    yield {'reply': 'Call us.'}"
    lab.write({"app.py": source})
    ran = lab.check({"result": {"equals": {"reply": "Call us."}}}, suite={"crew": "app.py:main"})
    assert ran.outcomes == ["pass"], ran.said


def test_a_ban_reads_what_an_earlier_turn_yielded(lab):
    source = "def main(message):\n  yield dict(role='a', text=message)\n  yield dict(reply='Bye.')"
    lab.write({"app.py": source})
    suite = {"crew": "app.py:main", "conversation": {"message": "message"}}
    bans = ({"output": {"excludes": "STAFF50"}}, {"no_personal_data": {"allow_inputs": False}})
    ran = lab.check(*bans, case={"turns": ["STAFF50, a@b.example", "Hello"]}, suite=suite)
    assert ran.outcomes == ["fail", "fail"], ran.said
