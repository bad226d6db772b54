"""Tool calls in each provider's traffic, whole and streamed."""

import json

import pytest

from evaluator.gateway import ModelExchange
from evaluator.gateway.messages import ProviderReply
from evaluator.trace import Span, Trace, Usage
from evaluator.trial.assembly import reconcile

ARGUMENTS = {"order": "A1092"}
CALL = {
    "type": "function_call",
    "call_id": "c1",
    "name": "look_up",
    "arguments": '{"order":"A1092"}',
}
USE = {"type": "tool_use", "id": "c1", "name": "look_up", "input": ARGUMENTS}
CHAT_RESULT = {"messages": [{"role": "tool", "tool_call_id": "c1", "content": "pending"}]}
RESPONSES_RESULT = {
    "input": [{"type": "function_call_output", "call_id": "c1", "output": "pending"}]
}
BLOCK = {"type": "tool_result", "tool_use_id": "c1", "content": "pending"}
ANTHROPIC_RESULT = {"messages": [{"role": "user", "content": [BLOCK]}]}
PART = {"functionResponse": {"name": "look_up", "response": "pending"}}


def chunk(**call):
    return {"choices": [{"delta": {"tool_calls": [{"index": 0, **call}]}}]}


SHAPES = {
    "chat, streamed": (
        [
            chunk(id="c1", function={"name": "look_up", "arguments": '{"order":'}),
            chunk(function={"arguments": '"A1092"}'}),
        ],
        CHAT_RESULT,
    ),
    "responses": ([{"output": [CALL]}], RESPONSES_RESULT),
    "responses, streamed": ([{"delta": "{"}, {"response": {"output": [CALL]}}], RESPONSES_RESULT),
    "anthropic": ([{"type": "message", "role": "assistant", "content": [USE]}], ANTHROPIC_RESULT),
    "anthropic, streamed": (
        [
            {"index": 0, "content_block": USE | {"input": {}}},
            {"index": 0, "delta": {"partial_json": json.dumps(ARGUMENTS)}},
        ],
        ANTHROPIC_RESULT,
    ),
    "gemini": (
        [
            {
                "candidates": [
                    {
                        "content": {
                            "parts": [{"functionCall": {"name": "look_up", "args": ARGUMENTS}}]
                        }
                    }
                ]
            }
        ],
        {"contents": [{"role": "user", "parts": [PART]}]},
    ),
}


def joined(*pairs, outer="function"):
    exchanges = [
        ModelExchange(
            provider="any",
            generates=True,
            span=1,
            started=0,
            request=json.dumps(request).encode(),
            reply=ProviderReply(
                status=200,
                headers=(),
                body="".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(),
            ),
            usage=Usage(calls=1),
        )
        for request, events in pairs
    ]
    return reconcile([Span(id=1, kind=outer)], exchanges, 0)


@pytest.mark.parametrize(("asks", "result"), SHAPES.values(), ids=SHAPES)
def test_a_call_has_run_only_if_its_own_result_is_sent_back(asks, result):
    first, second = Trace(spans=joined(({}, asks), (result, asks), (result, [])).spans).tool_calls
    assert (first.name, first.input, first.output) == ("look_up", ARGUMENTS, "pending")
    assert (first.runs, second.runs, second.status) == (1, 0, "rejected")


@pytest.mark.parametrize("junk", [[1], {"messages": [{"content": [None], "tool_calls": 3}]}, "x"])
def test_traffic_of_any_other_shape_is_a_call_with_no_tools(junk):
    trace = Trace(spans=joined((junk, [junk, {"choices": [{"delta": 1}], "output": 2}])).spans)
    assert (len(trace.model_calls), trace.tool_calls) == (1, [])


def test_a_framework_that_shows_nothing_inside_its_run_is_an_error():
    assert joined(({}, [])).fault is None
    assert "cannot be trusted" in joined(({}, []), outer="flow").fault


@pytest.mark.parametrize(
    ("link", "kept"), [({"previous_response_id": "r1"}, ("PIN 4417", "Noted.")), ({}, ())]
)
def test_what_the_provider_kept_from_an_earlier_response_is_also_sent(link, kept):
    noted = {"type": "message", "role": "assistant", "content": [{"text": "Noted."}]}
    first = ({"input": "PIN 4417"}, [{"response": {"id": "r1", "output": [noted]}}])
    calls = Trace(spans=joined(first, ({"input": "Go on.", **link}, [{}])).spans).model_calls
    assert [call.also_sent for call in calls] == [(), kept]
