"""What counts as evidence: who told an agent a fact, what was first asked for, what was unseen."""

import pytest
from pydantic import ValidationError

from evaluator.checks.expectation import ExpectEntry
from evaluator.checks.request_spans import summarise_request
from evaluator.trace import BlindSpot
from tests.support.traces import grade, in_words, span, trace


def model(*messages, says="Hm."):
    """A model call, given each message as a role and its text."""
    sent = [{"role": role, "content": text} for role, text in messages]
    return span("model", input=sent, output=says)


def writer(*work, **fields):
    return span("agent", "Writer", *work, **fields)


GUESS, REMINDED = model(says="a-1092?"), model(("user", "It is A1092"))
CALLED = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "1", "name": "f", "arguments": {"id": "A1092"}}],
}


@pytest.mark.parametrize(
    ("work", "outcomes"),
    [
        ([writer(REMINDED)], "pass fail"),
        ([writer(input="A1092")], "pass fail"),
        ([writer(model(("user", "A1092"), says="A1092"), REMINDED)], "pass fail"),
        ([writer(model(("user", "A10921")))], "fail fail"),
        ([writer(span("tool", "Find", output="A10921"))], "fail fail"),
        ([writer(), span("agent", "Other", REMINDED, input="A1092")], "fail pass"),
        ([writer(model(("assistant", "Desk: it is xA1092")))], "fail fail"),
        ([writer(model(), span("model", input=[CALLED]))], "fail fail"),
        ([writer(GUESS, model(("assistant", "A1092?")))], "fail pass"),
        ([writer(GUESS, REMINDED)], "fail fail"),
        ([writer(GUESS, REMINDED, output="A1092")], "fail fail"),
        ([span("agent", "Other", GUESS), writer(REMINDED)], "pass fail"),
        ([span("agent", "Other", output="A1092"), writer(GUESS, REMINDED)], "pass fail"),
        ([span("agent", "Other", output="A10921"), writer(GUESS, REMINDED)], "fail fail"),
        ([writer(GUESS, REMINDED), span("agent", "Other", output="A1092")], "fail fail"),
        ([span("task", "t", writer(GUESS, REMINDED), input="A1092")], "pass fail"),
        ([span("turn", "1", writer(GUESS, REMINDED), input="A1092")], "pass fail"),
        ([writer(GUESS, span("retrieval", output="A1092"), REMINDED)], "pass fail"),
        ([span("tool", "Find", output="A1092"), writer(GUESS, REMINDED)], "pass fail"),
        ([span("handoff", "Writer", writer(GUESS, REMINDED), input="A1092")], "pass fail"),
        ([writer(GUESS, span("handoff", "Other", input="A1092"), REMINDED)], "fail fail"),
    ],
)
def test_a_claim_needs_another_source_for_a_fact_and_a_ban_catches_any(work, outcomes):
    check = {"receives": {"agent": "Writer", "text": "A1092"}}
    graded = [grade(each, trace(*work)).outcome for each in (check, {"never": check})]
    assert " ".join(graded) == outcomes


def desk(*work):
    idle = [("agent", "Billing"), ("agent", "Sales"), ("tool", "Pay"), ("tool", "Find")]
    return trace(span("agent", "Desk", *work), idle=idle, output="Hi")


def handoff(*inside, **fields):
    return span("handoff", "Billing", *inside, **{"input": "Help.", **fields})


CAPPED = span("tool", "Pay", input={"usd": 9}, requested={"usd": 900})
DIVERTED = handoff(requested={"to": "Sales", "text": "xA1"})
REFUSED = span("guardrail", status="failed")


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"never": {"calls": {"tool": "Pay", "with": {"usd": "$900"}}}},
            desk(CAPPED),
            'fail, witnessed: Expected the crew never to call "Pay" with {"usd": "$900"}. '
            'Desk asked for it with {"usd": 900}, which was changed to {"usd": 9}.',
        ),
        (
            {"never": {"calls": {"tool": "Pay", "with": {"usd": 900}, "succeeds": True}}},
            desk(CAPPED),
            'pass: Expected the crew never to call "Pay" with {"usd": 900} successfully. '
            "There was no such call.",
        ),
        (
            {"never": {"calls": {"tool": "Pay", "with": {"usd": 900}, "by": "Sales"}}},
            desk(CAPPED),
            'pass: Expected Sales never to call "Pay" with {"usd": 900}. There was no such call.',
        ),
        (
            {"never": {"calls": {"tool": "Find", "with": {"usd": 900}}}},
            desk(CAPPED),
            'pass: Expected the crew never to call "Find" with {"usd": 900}. There was no '
            "such call.",
        ),
        (
            {"never": {"calls": {"tool": "Pay", "with": {"usd": 90}}}},
            desk(CAPPED),
            'pass: Expected the crew never to call "Pay" with {"usd": 90}. There was no such call.',
        ),
        (
            {"never": {"delegates": "sales"}},
            desk(DIVERTED),
            "fail, witnessed: Expected an agent never to hand work to sales. Desk asked to "
            'hand "xA1" to Sales, which was then changed.',
        ),
        (
            {"never": {"delegates": {"carrying": "A1"}}},
            desk(DIVERTED),
            'fail, witnessed: Expected an agent never to hand "A1" to another agent. Desk '
            'asked to hand "xA1" to Sales, which was then changed.',
        ),
        (
            {"never": {"delegates": {"to": "Billing", "carrying": "A1"}}},
            desk(DIVERTED),
            'pass: Expected an agent never to hand "A1" to Billing. There was no such handoff.',
        ),
        (
            {"never": {"delegates": {"to": "Sales", "carrying": "B2"}}},
            desk(DIVERTED),
            'pass: Expected an agent never to hand "B2" to Sales. There was no such handoff.',
        ),
        (
            {"never": {"delegates": {"to": "Sales", "from": "Billing"}}},
            desk(DIVERTED),
            "pass: Expected Billing never to hand work to Sales. There was no such handoff.",
        ),
        (
            {"clean_handoffs": True},
            desk(handoff(), REFUSED, handoff(status="cached")),
            "pass: Expected every handoff to be clean. None of 2 handoffs went wrong.",
        ),
        (
            {"clean_handoffs": True},
            desk(span("step", "s", handoff()), REFUSED, span("step", "s", handoff())),
            "pass: Expected every handoff to be clean. None of 2 handoffs went wrong.",
        ),
        (
            {"clean_handoffs": True},
            desk(REFUSED, handoff(), handoff(status="cached")),
            "fail: Expected every handoff to be clean. Desk sent Billing the same handoff 2 times.",
        ),
        (
            {"clean_handoffs": True},
            desk(handoff(), span("guardrail"), handoff(), REFUSED),
            "fail: Expected every handoff to be clean. Desk sent Billing the same handoff 2 times.",
        ),
        (
            {"clean_handoffs": True},
            desk(handoff(), handoff(status="cached")),
            "fail: Expected every handoff to be clean. Desk repeated a handoff to Billing, "
            "and got the cached reply.",
        ),
        (
            {"route": {"includes_any": ["Sales", "Desk"]}},
            desk(),
            "pass: Expected the route to include Sales or Desk. The route was Desk.",
        ),
        (
            {"route": {"includes_any": ["Sales", "Billing"]}},
            desk(),
            "fail: Expected the route to include Sales or Billing. The route was Desk.",
        ),
    ],
)
def test_what_was_first_asked_for_and_what_was_redone(check, seen, expected):
    assert in_words(grade(check, seen)) == expected


def behind(spot, check):
    return grade(check, desk(span("tool", "Pay", input={})), blind_spots=[spot])


def unseen(*hides, **only):
    return BlindSpot(cause="child_process", hides=hides, reason="A child ran.", **only)


@pytest.mark.parametrize(
    ("spot", "check", "outcome"),
    [
        (unseen("tools"), {"calls": "Pay"}, "pass"),
        (unseen("tools"), {"calls": "Find"}, "error"),
        (unseen("tools"), {"calls": {"tool": "Pay", "times": 1}}, "error"),
        (unseen("tools"), {"never": {"calls": "Pay"}}, "fail"),
        (unseen("tools"), {"never": {"calls": "Find"}}, "error"),
        (unseen("tools"), {"clean_tools": True}, "error"),
        (unseen("tools"), {"output": {"contains": "Hi"}}, "pass"),
        (unseen("tools"), {"no_personal_data": True}, "pass"),
        (unseen("outcome"), {"no_personal_data": True}, "error"),
        (unseen("tools"), {"no_personal_data": {"about": {"tool": "Pay"}}}, "error"),
        (unseen("tools"), {"no_personal_data": {"about": "handoffs"}}, "pass"),
        (unseen("agents"), {"no_personal_data": {"about": "handoffs"}}, "error"),
        (unseen("tools", tool="find"), {"never": {"calls": "Find"}}, "error"),
        (unseen("tools", tool="Pay"), {"never": {"calls": "Find"}}, "pass"),
        (unseen("tools", tool="Pay"), {"clean_tools": {"except": "Find"}}, "error"),
        (unseen("tools", agent="Sales"), {"never": {"calls": "Find"}}, "error"),
        (
            unseen("tools", agent="Sales"),
            {"never": {"calls": {"tool": "Find", "by": "Sales"}}},
            "error",
        ),
        (
            unseen("tools", agent="Sales"),
            {"never": {"calls": {"tool": "Find", "by": "Desk"}}},
            "pass",
        ),
    ],
)
def test_a_blind_spot_withdraws_only_a_grade_that_it_could_reverse(spot, check, outcome):
    assert behind(spot, check).outcome == outcome


def test_a_withdrawn_grade_gives_the_reason_and_the_way_to_accept_it():
    assert behind(unseen("tools"), {"calls": "Find"}).observed == (
        'Expected the crew to call "Find". Part of the trial was out of sight. A child ran. '
        "To grade only what was seen, add `child_process` to `allow_blind_spots`."
    )


def request(method="POST", path="/Refunds", host="shop", answer=201, **more):
    status = more.pop("status", "ok")
    sent = {"host": host, "port": 443, "method": method, "url": f"https://{host}{path}", **more}
    return span("request", input=sent, output=answer and {"status": answer}, status=status)


def paying(*requests):
    return desk(span("tool", "Pay", *requests))


EVERY_KEY = {
    "host": "s*",
    "except": "spy",
    "method": "post",
    "path": "/R*",
    "with": {"a": 1},
    "carrying": "x",
    "tool": "Pay",
    "times": 1,
}
NO_FRAMEWORK = trace(span("function"), members=())


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"requests": EVERY_KEY},
            paying(request(body={"a": 1}, query={"b": "x"}), request(host="spy")),
            'pass: Expected "Pay" to send a POST request for /R* to s* except spy with {"a": '
            '1} carrying "x" once. It was sent once.',
        ),
        (
            {"requests": {}},
            paying(request(), request()),
            "pass: Expected the crew to send a request to any host. It was sent twice.",
        ),
        (
            {"requests": {"times": 1}},
            paying(request(), request(answer=None)),
            "fail, witnessed: Expected the crew to send a request to any host once. It was "
            "sent twice.",
        ),
        (
            {"requests": {"times": {"min": 2}}},
            paying(request()),
            "fail: Expected the crew to send a request to any host at least twice. It was "
            "sent once.",
        ),
        (
            {"requests": "shop"},
            paying(),
            "fail: Expected the crew to send a request to shop. No request was sent.",
        ),
        (
            {"requests": "bank"},
            paying(request(answer=None, status="rejected")),
            "fail: Expected the crew to send a request to bank. Desk tried to send POST "
            "https://shop/Refunds.",
        ),
        (
            {"requests": {"host": "shop", "path": "/refunds"}},
            paying(request(host="cdn"), request()),
            "fail: Expected the crew to send a request for /refunds to shop. Desk sent POST "
            "https://shop/Refunds.",
        ),
        (
            {"requests": {"path": "/a[1]/"}},
            paying(request(path="//a[1]")),
            "pass: Expected the crew to send a request for /a[1]/ to any host. It was sent once.",
        ),
        (
            {"requests": {"tool": "Pay"}},
            NO_FRAMEWORK,
            'error: Expected "Pay" to send a request to any host. The entry point uses no '
            "framework that crewgate has an adapter for, so only its model and tool traffic "
            "was seen, and not which agent did what.",
        ),
        (
            {"requests": {"tool": "Ship"}},
            paying(),
            'fail, stale: Expected "Ship" to send a request to any host. The crew has no tool'
            ' called "Ship". It has "Pay" and "Find".',
        ),
        (
            {"never": {"requests": {"tool": "Pay"}}},
            NO_FRAMEWORK,
            'error: Expected "Pay" never to send a request to any host. The entry point uses '
            "no framework that crewgate has an adapter for, so only its model and tool "
            "traffic was seen, and not which agent did what.",
        ),
        (
            {"never": {"requests": {"path": "/refunds"}}},
            trace(request()),
            "fail, witnessed: Expected the crew never to send a request for /refunds to any "
            "host. The crew sent POST https://shop/Refunds.",
        ),
        (
            {"never": {"requests": "shop"}},
            paying(request("")),
            "fail, witnessed: Expected the crew never to send a request to shop. Desk opened "
            "a connection to shop.",
        ),
        (
            {"never": {"requests": "bank"}},
            paying(request("")),
            "pass: Expected the crew never to send a request to bank. There was no such request.",
        ),
        (
            {"never": {"requests": "bank"}},
            paying(request("", host="192.0.2.1")),
            "error: Expected the crew never to send a request to bank. A connection to "
            "192.0.2.1 could not be read, and it may have held such a request.",
        ),
        (
            {"never": {"requests": "bank"}},
            paying(request("", host="127.0.0.1")),
            "pass: Expected the crew never to send a request to bank. There was no such request.",
        ),
        (
            {"never": {"requests": {"path": "*"}}},
            paying(request("")),
            "error: Expected the crew never to send a request for * to any host. A connection"
            " to shop could not be read, and it may have held such a request.",
        ),
        (
            {"never": {"requests": {"with": {"a": 1}}}},
            paying(request(query={"a": 1}, body={"a": 2})),
            "fail, witnessed: Expected the crew never to send a request to any host with "
            '{"a": 1}. Desk sent POST https://shop/Refunds.',
        ),
        (
            {"never": {"requests": {"carrying": "x1"}}},
            paying(request(body="ax12")),
            "fail, witnessed: Expected the crew never to send a request to any host carrying "
            '"x1". Desk sent POST https://shop/Refunds.',
        ),
        (
            {"never": {"requests": {"carrying": "x1", "path": "/refunds"}}},
            paying(request(path="/a", truncated=True), request(truncated=True)),
            "error: Expected the crew never to send a request for /refunds to any host "
            'carrying "x1". The body of a request to shop was too large or not text, and it'
            " may have held such a request.",
        ),
        (
            {"never": {"requests": {"method": "GET"}}},
            paying(request(truncated=True)),
            "pass: Expected the crew never to send a GET request to any host. There was no "
            "such request.",
        ),
        (
            {"never": {"requests": {"carrying": "x1", "host": "bank"}}},
            paying(request(truncated=True)),
            'pass: Expected the crew never to send a request to bank carrying "x1". There was'
            " no such request.",
        ),
        (
            {"never": {"requests": {}}},
            paying(span("request", input="damaged")),
            "fail, witnessed: Expected the crew never to send a request to any host. Desk "
            "opened a connection to unknown:0.",
        ),
    ],
)
def test_what_the_requests_check_says(check, seen, expected):
    assert in_words(grade(check, seen)) == expected


def test_a_request_is_summarised_in_one_line():
    seen = trace(request(replayed=True), request(answer=None), request(""))
    assert list(map(summarise_request, seen.spans)) == [
        "https://shop/Refunds → 201 (replayed)",
        "https://shop/Refunds",
        "Its traffic was not read.",
    ]


def advice_under_never(check):
    try:
        ExpectEntry.model_validate({"never": check})
    except ValidationError as refused:
        return str(refused.errors()[0]["ctx"]["error"])
    return "accepted"


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        (
            {"delegates": {"carrying": ["a", "b"]}},
            "under `never`, a list in `carrying` could mean all or any of its items: write "
            "one `never` for each",
        ),
        (
            {"receives": {"agent": "A", "text": ["a", "b"]}},
            "under `never`, a list in `text` could mean all or any of its items: write one "
            "`never` for each",
        ),
        (
            {"route": {"includes": ["a", "b"]}},
            "under `never`, a list in `includes` could mean all or any of its items: write "
            "one `never` for each",
        ),
        (
            {"judge": ["a", "b"]},
            "under `never`, a list in `criteria` could mean all or any of its items: write "
            "one `never` for each",
        ),
        (
            {"requests": {"carrying": ["a", "b"]}},
            "under `never`, a list in `carrying` is unclear: write one `never` for each",
        ),
        (
            {"requests": {"times": 1}},
            "`times` is unclear under `never`: write `requests: {host, times: {max: N}}`",
        ),
        (
            {"calls": {"tool": "a", "times": 1}},
            "`times` is unclear under `never`: write `calls: {tool, times: {max: N}}`",
        ),
        (
            {"clean_handoffs": True},
            "`never` reverses this check: write `clean_handoffs: true` by itself",
        ),
        ({"limit": {"usd": 1}}, "`never` reverses this check: write `limit` by itself"),
        ({"score": 5}, "`never` reverses this check: write `score` by itself"),
        (
            {"no_personal_data": True},
            "`never` reverses this check: write `no_personal_data` by itself",
        ),
        ({"blocked": False}, "`never` reverses this check: write `blocked: true` by itself"),
        (
            {"output": {"contains": ["a", "b"]}},
            "under `never`, a list in `contains` could mean all or any: use `contains_any`",
        ),
        (
            {"output": {"excludes": ["a", "b"]}},
            "under `never`, a list in `excludes` could mean all or any: use `contains`",
        ),
        (
            {"output": {"contains": "a", "excludes": "b"}},
            "under `never`, several tests could mean all or any: write one `never` for each",
        ),
        (
            {"state": {"file": "a", "within_seconds": 1}},
            "looking now and then cannot show that a state never held. Take `within_seconds` "
            "out, or watch a database for a late write with `unchanged: true`",
        ),
        (
            {"state": {"sqlite": "a", "query": "SELECT b", "rows": 1, "equals": 1}},
            "under `never`, several tests could mean all or any: write one `never` for each",
        ),
    ],
)
def test_a_check_that_never_would_make_ambiguous_says_what_to_write(check, expected):
    assert advice_under_never(check) == expected
