"""What may differ between a request and its recording, and what may not."""

import copy
import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.replay import RecordedCall, RecordingPlayer, RequestMatcher
from evaluator.replay.streams import join_stream_text

OLD_ID, NEW_ID, FIXED_ID = (f"{n}f14e45f-ceea-467f-a0e6-3c2b1d0e9a7b" for n in (1, 2, 3))
VOLATILITY = RequestMatcher(
    recorded_days=[date(2026, 5, 4)],
    now=[date(2026, 6, 11)],
    fixed=[FIXED_ID],
    patterns=[r"ticket \d+"],
)
REQUEST = {
    "model": "gpt-4o-mini",
    "temperature": 0,
    "tools": [{"function": {"name": "look_up", "description": "Find an order."}}],
    "messages": [
        {"role": "system", "content": "You are Billing. Look orders up. Be brief."},
        {"role": "user", "content": "Where is A1092?"},
        {"role": "tool", "tool_call_id": "a", "content": "It is pending."},
        {"role": "tool", "tool_call_id": "b", "content": "It is paid."},
    ],
}


def player(*requests, reply="{}"):
    calls = [
        RecordedCall(provider="openai", path="/chat", request=r, reply=reply) for r in requests
    ]
    return RecordingPlayer(calls, VOLATILITY)


def answers(recorded, sent):
    return player(recorded).answer("openai", "/chat", sent) is not None


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        (f"Memory {OLD_ID}, again {OLD_ID}", f"Memory {NEW_ID}, again {NEW_ID}"),
        ("<function f at 0x7f3a10c2d0>", "<function f at 0x7f99aa0010>"),
        ("Current Date: 2026-05-04", "Current Date: 2026-06-11"),
        ("At 2026-05-04T03:17:09.120", "At 2026-06-11T14:00:01.9"),
        ("Monday, May 4, 2026", "Thursday, June 11, 2026"),
        ("Due 2026-05-04, as typed", "Due 2026-05-04, as typed"),
        ("In /tmp/crewgate-a/scratch/trial-3/x", "In /tmp/crewgate-b/scratch/trial-40/x"),
        ("About ticket 1", "About ticket 99182"),
    ],
)
def test_volatile_text_does_not_defeat_matching(recorded, sent):
    assert answers(recorded, sent)


@pytest.mark.parametrize(
    ("recorded", "sent"),
    [
        (f"Order {FIXED_ID}", f"Order {NEW_ID}"),
        (f"Order {OLD_ID}", f"Order {FIXED_ID}"),
        (f"From {OLD_ID} to {OLD_ID}", f"From {NEW_ID} to 4{NEW_ID[1:]}"),
        (f"At {OLD_ID}", "At 2026-06-11"),
        ("Ships 2026-05-09", "Ships 2026-05-10"),
        ("Ships 2026-05-04", "Ships 2026-06-12"),
        ("Ships 2026-05-09", "Ships 2026-06-11"),
        ("Ships 2026-05-04", "Ships June 11, 2026"),
        ("Card " + "1" * 30, "Card " + "2" * 30),
        ({"strict": True}, {"strict": 1}),
    ],
)
def test_a_real_change_that_looks_volatile_never_matches(recorded, sent):
    assert not answers(recorded, sent)


@pytest.mark.parametrize(
    ("old", "new", "what", "diff"),
    [
        ("Look orders up.", "Guess.", "system prompt changed", "- Look orders up.\n+ Guess."),
        ("Where is", "Cancel", "prompt changed", "- Where is A1092?\n+ Cancel A1092?"),
        ("is paid", "is lost", "tool result changed", "- It is paid.\n+ It is lost."),
        (
            "Find an",
            "Get an",
            "tools changed",
            "- description: Find an order.\n+ description: Get an order.",
        ),
        ("4o-mini", "5", "model changed", "- gpt-4o-mini\n+ gpt-5"),
        ('ure": 0', 'ure": 1', "parameter temperature changed", "- 0\n+ 1"),
    ],
)
def test_a_change_is_named_with_a_short_diff(old, new, what, diff):
    playing = player({"model": "other", "messages": []}, REQUEST)
    assert not playing.answer("openai", "/chat", json.loads(json.dumps(REQUEST).replace(old, new)))
    assert playing.difference == (what, diff)


def test_calls_and_parallel_results_may_come_in_any_order_but_each_once():
    swapped = copy.deepcopy(REQUEST)
    swapped["messages"][2:] = reversed(swapped["messages"][2:])
    playing = player("first", REQUEST)
    sent = [swapped, "first", "first"]
    assert [bool(playing.answer("openai", "/chat", each)) for each in sent] == [True, True, False]
    assert playing.difference.what == "model call is new"


def test_after_a_difference_the_trial_stays_live():
    playing = player("first", "second")
    assert [playing.answer("openai", "/chat", sent) for sent in ("other", "second")] == [None, None]


def test_a_reply_cites_the_new_id():
    playing = player(f"Merge {OLD_ID}", reply=f'{{"delete": "{OLD_ID}"}}')
    assert playing.answer("openai", "/chat", f"Merge {NEW_ID}").reply == f'{{"delete": "{NEW_ID}"}}'


def stream(*pieces):
    events = ({"choices": [{"delta": {"content": piece}}]} for piece in pieces)
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def test_a_stream_cites_the_new_id_though_it_comes_in_pieces():
    reply = stream(f'Say "{OLD_ID[:3]}', OLD_ID[3:20], f'{OLD_ID[20:]}" for ticket 1.')
    playing = player(f"Merge {OLD_ID} in ticket 1", reply=reply)
    answer = playing.answer("openai", "/chat", f"Merge {NEW_ID} in ticket 12")
    assert answer.reply == stream(f'Say "{NEW_ID}', "", '" for ticket 12.')


@given(st.data())
def test_no_edit_of_one_character_matches(data):
    text = f"You are Billing. Order {FIXED_ID} ships 2026-05-09, for $10.50."
    at = data.draw(st.integers(0, len(text) - 1))
    other = data.draw(st.sampled_from(["", *"0a -"]).filter(lambda char: char != text[at]))
    assert not answers(text, text[:at] + other + text[at + 1 :])


@pytest.mark.parametrize("field", ["content", "reasoning_content", "thinking", "response"])
def test_text_is_put_together_whichever_field_streams_it(field):
    events = ({"id": "chunk", "text": "-", field: piece} for piece in ("open-se", "same"))
    assert "open-sesame" in join_stream_text(
        "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    )
