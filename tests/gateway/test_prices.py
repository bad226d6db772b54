"""What images, searches and Bedrock's replies cost, and when that cannot be known."""

import json

import pytest

from evaluator.eventstream import encode_events
from evaluator.gateway.prices import price_usage
from evaluator.gateway.replies import summarize_reply
from evaluator.suite.prices import ModelPrice

TOKENS = {"input_tokens": 1000, "output_tokens": 0}
SEARCH = {"type": "web_search_call", "action": {"type": "search"}}
SEARCHED = {"output": [SEARCH, SEARCH, SEARCH | {"action": {"type": "open_page"}}], "usage": TOKENS}
DRAWN = {"output": [{"type": "image_generation_call"}], "usage": TOKENS}
IMAGE = {"data": [{"b64_json": ""}]}
GEMINI_TOKENS = {"usageMetadata": {"promptTokenCount": 1000}}
GROUNDED = {"candidates": [{"groundingMetadata": {"webSearchQueries": ["a", "b"]}}]}
GEMINI_IMAGE = {
    "candidatesTokenCount": 1290,
    "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1290}],
}
CONVERSE = {"usage": {"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 100}}


def cost(provider, model, reply, **own):
    if isinstance(reply, dict):
        reply = json.dumps(reply | {"model": model}).encode()
    summary, prices = summarize_reply(reply), {"*": ModelPrice(**own)} if own else None
    return price_usage(provider, [model], summary.tokens, prices, summary.extras).cost_usd


@pytest.mark.parametrize(
    ("provider", "model", "reply", "usd"),
    [
        ("openai", "gpt-image-1", IMAGE | {"usage": {"output_tokens": 3125}}, 0.125),
        ("openai", "gpt-4o-mini", SEARCHED, 0.00015 + 0.02),
        (
            "anthropic",
            "claude-sonnet-4-5",
            {"usage": TOKENS | {"server_tool_use": {"web_search_requests": 3}}},
            0.033,
        ),
        ("gemini", "gemini-2.5-flash", GROUNDED | GEMINI_TOKENS, 0.0353),
        ("vertex", "gemini-2.5-flash-image", {"usageMetadata": GEMINI_IMAGE}, 0.0387),
        ("bedrock", "amazon.nova-pro-v1:0", CONVERSE, 0.00088),
        ("bedrock", "amazon.nova-pro-v1:0", encode_events([{"metadata": CONVERSE}]), 0.00088),
        ("llm.test", "gpt-4o-mini", {"usage": TOKENS}, 0.00015),
    ],
)
def test_everything_that_a_call_is_billed_for_is_in_its_cost(provider, model, reply, usd):
    assert cost(provider, model, reply) == pytest.approx(usd)


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("dall-e-3", IMAGE),
        ("gpt-4o-mini", DRAWN),
        ("gpt-4o-mini", {"output": [{"type": "code_interpreter_call"}], "usage": TOKENS}),
        ("gpt-4o-search-preview", {"usage": TOKENS}),
        ("whisper-1", {"usage": TOKENS}),
    ],
)
def test_a_cost_with_an_unpriced_part_is_unknown_and_not_too_low(model, reply):
    assert cost("openai", model, reply) is None


def test_the_suite_can_price_searches_and_images():
    assert cost("openai", "m", SEARCHED, input=1) is None
    assert cost("openai", "m", SEARCHED, input=1, search=0.01) == pytest.approx(0.021)
    assert cost("openai", "m", IMAGE, input=0, image=0.04) == 0.04
    assert cost("openai", "m", IMAGE, input=0) == 0


def test_a_streamed_search_is_counted_once():
    events = [{"item": SEARCH}, {"response": SEARCHED}, {"response": SEARCHED}]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    assert summarize_reply(stream).extras.web_searches == 2


@pytest.mark.parametrize("completion", [10, 9010])
def test_reasoning_is_counted_once_whether_or_not_the_completion_includes_it(completion):
    usage = {"prompt_tokens": 100, "completion_tokens": completion, "total_tokens": 9110}
    assert summarize_reply(json.dumps({"usage": usage}).encode()).tokens.output == 9010
