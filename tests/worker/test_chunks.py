"""What an entry point yields or returns is read whole, or else is a missing answer."""

import dataclasses
import io
import json

import pytest

from evaluator.checks.decoding import decoded_texts
from evaluator.worker.answer import output_text
from evaluator.worker.chunks import joined, new_stream, take_yielded_texts
from evaluator.worker.returns import returns_an_answer


def said(kind, text):
    return {"type": kind, "content": text}


@pytest.mark.parametrize(
    ("chunks", "answer"),
    [
        ([said("status", "Wait"), said("reply", "No."), {"type": "done"}], said("done", "No.")),
        (
            [said("status", "Wait"), said("bit", "A"), said("bit", " refund")],
            said("bit", "A refund"),
        ),
        ([{"text": "A"}, {"text": "A re"}, {"text": "A refund"}], {"text": "A refund"}),
        ([{"text": "A "}, {"text": "refund"}, {"text": "A refund"}], {"text": "A refund"}),
        ([{"delta": "A "}, {"delta": "refund"}, {"delta": ""}], {"delta": "A refund"}),
        (["A ", "refund", {"done": True}], {"chunk": "A refund", "done": True}),
        ([{"reply": "No."}, {"usage": {"tokens": 3}}], {"reply": "No.", "usage": {"tokens": 3}}),
        ([{"status": "working"}, {"status": "approved"}], {"status": "approved"}),
        ([{"step": 1}, {"approved": True}], {"approved": True}),
        ([{"approved": True}, {"approved": False}], {"approved": False}),
        ([{"step": 1}, 7], 7),
        ([{"content": "APP"}, {"content": "ROVED"}], {"content": "APPROVED"}),
        ([{"content": "20"}, {"content": "20"}], {"content": "2020"}),
        ([{"text": "A full\n"}, {"text": "refund"}], {"text": "A full\nrefund"}),
        ([{"text": t} for t in ("A fu", "ll r", "efun", "d")], {"text": "A full refund"}),
        ([(t, {"langgraph_step": 1}) for t in ("A", " refund")], "A refund"),
        ([{"text": "APPROVED"}, {"text": "APPROVED"}], {"text": "APPROVED"}),
        ([{"text": "Checking the order"}, {"text": "APPROVED"}], {"text": "APPROVED"}),
        (
            [{"type": "user_reply", "delta": piece} for piece in ("A", " refund")],
            {"type": "user_reply", "delta": "A refund"},
        ),
        ([{"type": "reasoning", "delta": "Paid?"}, {"delta": "No."}], {"delta": "No."}),
        ([{"tools": {"a": 1}}, {"agent": {"b": 2}}], {"agent": {"b": 2}}),
        ([{"delta": "20"}, {"delta": "20", "type": "end"}], {"delta": "2020", "type": "end"}),
        ([said("progress", "Checking"), said("result", {"a": 1})], said("result", {"a": 1})),
        (
            [{"role": "user", "content": "Paid? "}, {"role": "assistant", "content": "No."}],
            {"role": "assistant", "content": "No."},
        ),
        (
            [{"answer": "A"}, {"answer": " full"}, {"answer": " refund"}],
            {"answer": "A full refund"},
        ),
        ([{"answer": "A draft."}, {"answer": "Call us."}], {"answer": "Call us."}),
        (["A ", "refund", {"sources": ["a"]}], {"chunk": "A refund", "sources": ["a"]}),
        ([{"stage": "search"}, {"order": {"id": 1}}], {"order": {"id": 1}}),
        ([{"text": "No."}, *[{"status": "idle"}] * 5000], {"text": "No.", "status": "idle"}),
    ],
)
def test_the_answer_is_all_that_the_last_kind_of_event_said(chunks, answer):
    assert joined(chunks) == answer


def test_an_object_with_nothing_to_read_is_no_answer():
    assert output_text(io.StringIO("A refund.")) == "A refund."
    assert output_text(io.BytesIO(b"%PDF")) is None


def test_only_what_was_said_to_the_reader_is_kept_for_bans():
    @dataclasses.dataclass
    class Token:
        text: str

    session = {"type": "session", "access_token": "abc", "id": "1", "content": ""}
    snapshots = [said("draft", "A"), said("draft", "A re"), said("draft", "A refund")]
    new_stream().extend([session, said("human", "Hi"), *snapshots, Token("ST"), Token("AFF")])
    assert take_yielded_texts() == ["A refund", "STAFF"]
    new_stream().extend([(Token("A "), {"node": "a"}), ("messages", (Token("voucher"), {}))])
    assert take_yielded_texts() == ["A voucher"]
    new_stream().extend([("user", "A voucher?"), ("assistant", "No.")])
    assert take_yielded_texts() == ["No."]


def test_bytes_are_kept_as_one_text_so_that_a_secret_in_them_can_be_masked():
    new_stream().extend([b"Cl\xc3", b"\xa9: made", b"-up"])
    assert take_yielded_texts() == ["Clé: made-up"]


@pytest.mark.parametrize(
    ("events", "texts"),
    [
        ([{"type": "bit", "data": {"text": t}} for t in ("ST", "AFF")], ["STAFF"]),
        ([{"data": "ST"}, {"data": "AFF"}], ["STAFF"]),
        ([{"role": "assistant", "reply": "ST"}, {"reply": "AFF"}], ["STAFF"]),
        (
            [{"agent": a, "text": t} for a, t in zip("abab", "SnTo", strict=True)],
            ["ST", "no"],
        ),
        ([{"message": "Card 4111"}, {"message": "Bye"}], ["Card 4111", "Bye", "Card 4111Bye"]),
        ([{"source": "user", "content": "Hi"}, {"error": "No."}], ["No."]),
        ([{"chunk_type": "tool_call", "content": "cust_1"}, {"content": "No."}], ["No."]),
        ([{"auth": {"token": "abc"}}, said("user_query", "Hi"), said("ai", "No.")], ["No."]),
        ([said("confirmation_prompt", "Card 4111?")], ["Card 4111?"]),
        ([{"data": {"input": {"message": "Hi"}, "output": "No."}}], ["No."]),
        ([{"messages": [said("system", "Be kind."), said("ai", "No.")]}], ["No."]),
    ],
)
def test_bans_read_the_same_words_in_yielded_events_and_in_their_text(events, texts):
    new_stream().extend(events)
    assert take_yielded_texts() == texts
    written = "".join(f"data: {json.dumps(event)}\n\n" for event in [*events, {"done": True}])
    assert decoded_texts(written) == texts


def test_a_function_whose_last_try_returns_a_field_means_to_give_an_answer():
    def reply(output):
        try:
            return output["reply"]
        except KeyError:
            print("No reply.")

    assert returns_an_answer(reply)
