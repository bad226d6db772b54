"""Where the scripted model starts to count an agent's turns."""

import pytest

from evaluator.scripted.apis.responses import OpenAIResponses
from evaluator.scripted.request import ChatRequest

SYSTEM = {"role": "system", "content": "You are Billing Resolver."}
SAID = {"role": "assistant", "content": "Hello."}


def calls(name):
    return {"role": "assistant", "tool_calls": [{"function": {"name": name}}]}


@pytest.mark.parametrize(
    ("messages", "turn"),
    [
        ([SYSTEM, SAID, SAID], 2),
        ([SYSTEM, SAID, SYSTEM, SAID], 1),
        ([SYSTEM, SAID, calls("transfer_to_billing")], 0),
        ([SYSTEM, calls("transfer_to_nobody")], 1),
    ],
)
def test_turns_count_from_where_this_agent_took_up_the_work(messages, turn):
    assert ChatRequest({"messages": messages}).turn == turn


def test_a_response_with_text_and_two_calls_is_one_turn():
    call = {"type": "function_call", "call_id": "c", "name": "look_up", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "c", "output": "pending"}
    conversation = ChatRequest(
        OpenAIResponses().read({"input": [SAID, call, call, result, result]})
    )
    assert (conversation.turn, conversation.result) == (1, "pending")
