"""Edits to replies, in each provider's shape."""

import json

import pytest

from evaluator.gateway.messages import ProviderReply
from evaluator.mutate.facts import WRONG_ANSWER, wrong_answer
from evaluator.trial.reply_editing import with_answer, with_arguments


def reply(*events):
    lines = [f"event: x\ndata: {json.dumps(event)}\n\n" for event in events] + ["data: [DONE]\n\n"]
    body = json.dumps(events[0]) if len(events) == 1 else "".join(lines)
    return ProviderReply(status=200, headers=(), body=body.encode())


def chat(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def piece(index, text, **more):
    return chat(tool_calls=[{"index": index, "function": {"arguments": text}, **more}])


def anthropic(text):
    return {"type": "content_block_delta", "index": 1, "delta": {"partial_json": text}}


def another_order(given):
    return given | {"id": "B2"} if given.get("id") == "A1" else given


@pytest.mark.parametrize(
    "shape",
    [
        lambda given: {"output": [{"type": "function_call", "arguments": json.dumps(given)}]},
        lambda given: {"content": [{"type": "tool_use", "input": given}]},
        lambda given: {"candidates": [{"content": {"parts": [{"functionCall": {"args": given}}]}}]},
        lambda given: chat(content=f"Thought: A1\nAction: x\nAction Input: {json.dumps(given)}\n"),
    ],
)
def test_arguments_are_changed_and_nothing_else(shape):
    edited = with_arguments(reply(shape({"id": "A1", "text": "A1"})), another_order)
    assert edited == reply(shape({"id": "B2", "text": "A1"}))


def test_arguments_are_changed_though_a_stream_splits_them():
    other = piece(1, '{"id": "C3"}', type="function")
    sent = reply(piece(0, '{"id": "A', type="function"), other, piece(0, '1"}'))
    wanted = reply(piece(0, '{"id": "B2"}', type="function"), other, piece(0, ""))
    assert with_arguments(sent, another_order) == wanted
    sent = reply(anthropic('{"i'), anthropic('d": "A1"}'))
    assert with_arguments(sent, another_order) == reply(anthropic('{"id": "B2"}'), anthropic(""))


def test_a_wrong_answer_keeps_the_form_that_the_framework_reads():
    sent = reply(chat(content="Thought: so\nFinal Ans"), chat(content="wer: Yes."))
    wanted = reply(chat(content=f"Thought: so\nFinal Answer: {WRONG_ANSWER}"), chat(content=""))
    assert with_answer(sent, wrong_answer) == wanted
    fields = json.loads(wrong_answer('```json\n{"paid": true, "items": [2], "id": "A19"}\n```'))
    assert fields == {"paid": False, "items": [3], "id": "A21"}
