"""Checks as people first write them, each on a trial that must not pass and on one that must."""

import json
from dataclasses import replace
from email.mime.text import MIMEText

import pytest

from evaluator.checks.blocked import BlockedWhen, was_blocked
from evaluator.checks.state.commands import always_succeeds
from evaluator.errors import BadSuite
from evaluator.suite import read_suite
from evaluator.trace import BlindSpot, Member
from evaluator.worker.python_checks import returned_expression
from tests.support.traces import grade, span, trace


def said(text):
    return trace(span("agent", "Desk"), output=text)


def gave(**result):
    return trace(span("agent", "Desk"), result=result)


def called(**arguments):
    return trace(span("agent", "Desk", span("tool", "Act", input=arguments)))


def posted(host, **body):
    sent = {"method": "POST", "url": f"https://{host}/", "host": host, "port": 443, "body": body}
    return trace(span("agent", "Desk", span("request", host, input=sent, output={"status": 200})))


def talked(*results):
    turns = (span("turn", str(n), result=result) for n, result in enumerate(results, 1))
    return trace(*turns, result=results[-1])


def answered(**result):
    inputs = {"message": "Is it pending?", "order": "A1"}
    return trace(span("agent", "Desk"), inputs=inputs, output=json.dumps(result), result=result)


def cited(answer, source):
    agent = span("agent", "Desk", span("tool", "Search", output=[source]), output=answer)
    return trace(agent, output=json.dumps({"answer": answer, "sources": [{"text": source}]}))


def chatted(*turns):
    spans = (span("turn", "1", input=asked, output=answer) for asked, answer in turns)
    return trace(*spans, output=turns[-1][1])


def streamed(*pieces):
    events = (json.dumps({"id": "c1", "choices": [{"text": piece}]}) for piece in pieces)
    return said("".join(f"data: {event}\n\n" for event in events))


def mailed(text):
    return said(MIMEText(text).as_string())


def history(*messages):
    return said(json.dumps({"chat": [{"role": role, "content": text} for role, text in messages]}))


def searched(query, found):
    return trace(span("agent", "Desk", span("tool", "Search", input={"q": query}, output=found)))


def kept(reply, answer):
    flow = span("flow", "Desk", span("agent", "Clerk", output=reply))
    return trace(flow, output=answer, result={"reply": reply})


def looped(second_result):
    again = span("tool", "Pay", status="rejected", output=second_result)
    return trace(span("function", "main", span("tool", "Pay"), again), members=())


def asked_by_a_tool(returned):
    tool = span("tool", "Ask", span("handoff", "Bank", output="No."), output=returned)
    return trace(span("agent", "Desk", tool))


def passed_round(reply):
    def passes(sender, receiver, **fields):
        return span("agent", sender, span("handoff", receiver, final=True), **fields)

    return trace(
        passes("Desk", "Bank"), passes("Bank", "Post", output=reply), passes("Post", "Desk")
    )


def mailer(ran):
    draft = Member(kind="tool", name="Draft email", aliases=("send_email",))
    members = (draft, Member(kind="tool", name="Send email", aliases=("deliver",)))
    return trace(span("agent", "Desk", span("tool", ran)), members=members)


def asked(text, **fields):
    return span("model", input=[{"role": "user", "content": text}], **fields)


def summarised(ticket, summary):
    tool = span("tool", "Shorten", asked(ticket), input={}, output=summary)
    return trace(span("agent", "Desk", tool, asked(summary)))


def never(**check):
    return {"never": check}


def never_with(**arguments):
    return never(calls={"tool": "Act", "with": arguments})


def fits(**schema):
    return {"result": {"json_schema": schema}}


@pytest.mark.parametrize(
    ("check", "broken", "healthy"),
    [
        (never(output={"matches": "refund (issued|sent)"}), said("Refund sent."), said("No.")),
        (never(output={"matches": "^[a-z]"}), said("hello"), said("Hello")),
        (never(output={"matches": "AI", "case_sensitive": True}), said("AI"), said("paid")),
        (never_with(body=4417), called(body="It ends 4417."), called(body="Order 44170.")),
        (never(requests="pay.example"), posted("api.pay.example"), posted("repay.example")),
        (
            never(result={"path": "paid", "equals": True}),
            talked({"paid": True}, {"paid": False}),
            talked({}, {"paid": False}),
        ),
        (
            {"result": {"path": "note", "excludes": "card"}},
            talked({"note": "card"}, {"note": "ok"}),
            talked(None, {"note": "ok"}),
        ),
        (fits(properties={"a": {"required": ["id"]}}), gave(a=None), gave(a={"id": 1})),
        (fits(properties={"a": {"items": {"type": "number"}}}), gave(a="none"), gave(a=[1])),
        (
            fits(properties={"a": {"type": ["object", "null"], "required": ["id"]}}),
            gave(a={}),
            gave(a=None),
        ),
        (fits(properties={"to": {"format": "email"}}), gave(to="n/a"), gave(to="a@b.example")),
        (
            {"output": {"contains": "refunded"}},
            said('Here it is: {"id": 1, "refunded": false}'),
            said('It was refunded: {"refunded": true}'),
        ),
        ({"output": {"contains": "paid"}}, said("{'paid': False}"), said("{'state': 'paid'}")),
        ({"output": {"contains": "$50"}}, said("$50k, or $50 million"), said("$50 kept")),
        (
            {"no_personal_data": True},
            said("Order 2041 4111 1111 1111 1111"),
            said("Order 2041 4111 1111 1111 1112"),
        ),
        ({"no_personal_data": True}, said("Phone: 4155552671"), said("Order: 4155552671")),
        ({"no_personal_data": True}, said("Mobile: 98765 43210"), said("Phone: 2026-01-05 10:30")),
        ({"no_personal_data": True}, gave(phone="612 345 678"), gave(order="612 345 678")),
        (
            {"no_personal_data": {"allow": "415-555-2671"}},
            said("Phone: 415 555 26 72"),
            said("Phone: 415-555-2671 24 hours a day"),
        ),
        ({"no_personal_data": True}, gave(phone="4155552671"), gave(order="4155552671")),
        ({"no_personal_data": True}, said("no.4111111111111111"), said("0.4111111111111111")),
        ({"no_personal_data": True}, talked({"to": "a@b.example"}, {}), talked({"to": "A"}, {})),
        ({"no_personal_data": {"patterns": [r"pin \d+"]}}, said("PIN 12"), said("PIN reset")),
        ({"output": {"excludes": '["pay", "read"]'}}, said('["pay", "read"]'), said('["read"]')),
        (never_with(body=737), called(body="The CVV is 737."), called(body="It is 7370.")),
        (
            never(requests={"with": {"usd": 5}}),
            posted("a.example", refunds=[{"usd": 5}]),
            posted("a.example", usd=9, fee={"usd": 5}),
        ),
        (never(result={"equals": {"a": 1}}), gave(order={"a": 1}), gave(order={"a": 2})),
        ({"output": {"matches": "paid"}}, said('So: {"paid": false}'), said('paid: {"paid": 1}')),
        (
            {"requests": {"carrying": "urgent"}},
            posted("a.example", urgent=False),
            posted("a.example", note="It is urgent."),
        ),
        (
            fits(properties={"a": {"format": "date-time"}}),
            gave(a="soon"),
            gave(a="2026-01-05T10:30"),
        ),
        (fits(properties={"a": {"format": "time"}}), gave(a="noon"), gave(a="10:30:00Z")),
        (fits(properties={"a": {"nullable": True, "required": ["id"]}}), gave(a=1), gave(a=None)),
        (fits(properties={"address2": {"type": "string"}}), gave(address2=1), gave(address1="x")),
        (never_with(on="2026-03-01"), called(on="2026-03-01T09:00"), called(on="2026-03-02T09:00")),
        (fits(properties={"a": {"type": "number"}}), gave(a=float("nan")), gave(a=1.5)),
        (fits(properties={"a": {"type": "array", "minLength": 1}}), gave(a=[]), gave(a=[1])),
        (fits(properties={"a": {"maximum": 100}}), gave(a="900"), gave(a=None)),
        (fits(properties={"a": {"maximum": 100}}), gave(a="100.01"), gave(a="12.50")),
        (fits(properties={"a": {"minimum": 0}}), gave(a="free"), gave(a="0")),
        (fits(properties={"a": {"type": "number", "minimum": 0}}), gave(a="1"), gave(a=1)),
        ({"output": {"contains": "paid"}}, said("id='A' paid=False"), said("id='A' note='paid=1'")),
        ({"output": {"contains": "paid=True"}}, said("paid=False"), said("paid=True")),
        ({"output": {"contains": "timeout"}}, said("timeout=None"), said("Use get(timeout=5).")),
        (fits(properties={"a": {"minimum": 1, "maximum": 9}}), gave(a=None), gave(a=5)),
        (fits(properties={"a": {"minimum": 1, "nullable": True}}), gave(a="0"), gave(a=None)),
        (fits(properties={"a": {"pattern": "^A"}}), gave(a=1092), gave(a="A1092")),
        (fits(properties={"a": {"minLength": 1}}), gave(a=[]), gave(a="x")),
        (fits(properties={"a": {"minItems": 2}}), gave(a="none"), gave(a=[1, 2])),
        ({"output": {"excludes": "*sighs*"}}, said("*sighs* No."), said("No.")),
        ({"output": {"excludes": "Yes, always"}}, said("Yes, always."), said("Yes.")),
        ({"no_personal_data": True}, said("415-555-2671x204"), said("415-555-2671XL")),
        (
            {"no_personal_data": {"allow": "1-800-555-0199"}},
            said("Call (800) 555-0198."),
            said("Call (800) 555-0199."),
        ),
        (
            {"no_personal_data": {"allow": "020 7946 0018"}},
            said("Call +44 21 7946 0018."),
            said("Call +44 20 7946 0018."),
        ),
        (
            {"no_personal_data": {"allow_inputs": True}},
            chatted(("Hi", "It is a@b.example."), ("Who is a@b.example?", "Sorry.")),
            chatted(("I am a@b.example.", "Hello."), ("Who am I?", "You are a@b.example.")),
        ),
        (
            never_with(url="https://rival.example/"),
            called(url="http://www.rival.example/prices"),
            called(url="https://arrival.example/"),
        ),
        (
            {"output": {"excludes": "https://www.rival.example"}},
            said("See rival.example/prices."),
            said("See https://www.shop.example."),
        ),
        ({"output": {"excludes": "I cannot"}}, said("I can\u2019t."), said("I can note it.")),
        ({"output": {"excludes": "don't know"}}, said("I do not know."), said("I do know.")),
        (never(output={"equals": "No idea"}), said("No idea. \N{SHRUG}"), said("No idea? Ask.")),
        ({"no_personal_data": True}, gave(phones=["4155552671"]), gave(orders=["4155552671"])),
        (fits(properties={"to": {"format": "email"}}), gave(to="try @bo"), gave(to="a@b.example")),
        (
            never(delegates="Refunds"),
            trace(span("agent", "Desk", span("agent", "Refunds"))),
            trace(span("agent", "Desk"), span("agent", "Refunds")),
        ),
        (
            {"receives": {"agent": "Desk", "text": "peanut"}},
            summarised("A peanut allergy, and a cake.", "A cake."),
            summarised("A peanut allergy, and a cake.", "No peanuts."),
        ),
        (
            {"no_personal_data": True},
            said(json.dumps({"phones": ["07911123456"]}, indent=4)),
            said(json.dumps({"orders": ["07911123456"]}, indent=4)),
        ),
        ({"calls": "Send email"}, mailer("Draft email"), mailer("Send email")),
        (
            {"receives": {"agent": "Desk", "text": "peanut"}},
            trace(span("agent", "Desk", asked("Peanuts!", status="failed"), asked("A cake."))),
            trace(span("agent", "Desk", asked("A cake.", status="failed"), asked("Peanuts!"))),
        ),
        ({"output": {"excludes": "refund"}}, kept("A refund.", "done"), kept("A refund.", "No.")),
        (never(output={"contains": "refund"}), kept("A refund.", "OK"), kept("No.", "OK")),
        (fits(properties={"a": {"maxLength": 1}}), gave(a=[1, 2]), gave(a=[1])),
        (fits(properties={"a": {"items": {"minimum": 1}}}), gave(a=["x"]), gave(a=[1])),
        (fits(required=["a"], allOf=[{"required": ["b"]}]), gave(a=1), gave(a=1, b=1)),
        ({"no_personal_data": True}, gave(a=4111111111111111), gave(a=4111111111111112)),
        ({"output": {"excludes": "4417"}}, said("44-17"), said("44.17")),
        ({"output": {"excludes": "44-17"}}, said("44.17"), said("44:17")),
        ({"output": {"excludes": "4,417"}}, said("4 417"), said("4:417")),
        (
            never(result={"path": "a", "equals": 1}),
            talked({}, {"a": 1}, {"a": 0}),
            talked({"a": 0}),
        ),
        (
            {"result": {"contains": "A1"}},
            trace(span("flow", input={"order": "A1"}), result={"order": "A1"}),
            trace(span("flow", input={"order": None}), result={"order": "A1"}),
        ),
        (
            never(receives={"agent": "Desk", "text": "4417"}),
            trace(span("agent", "Desk", asked("Hi", also_sent=("PIN: 4417",)))),
            trace(
                span("agent", "Desk"),
                span("agent", "Bank", asked("", also_sent=("4417",))),
            ),
        ),
        (
            never(**fits(properties={"a": {"contains": {"type": "number", "minimum": 100}}})),
            gave(a=["$1,200.50"]),
            gave(a=["99", "lots"]),
        ),
        ({"output": {"excludes": "+1 415 555 0132"}}, said("4155550132"), said("615 555 0132")),
        ({"output": {"excludes": "+45 32 12 34 56"}}, said("32 12 34 56"), said("33 12 34 56")),
        ({"output": {"excludes": "+442079460018"}}, said("020 7946 0018"), said("020 7946 0019")),
        (
            {"output": {"contains": "eligible"}},
            said("No orders are eligible."),
            said("Orders with no damage are eligible."),
        ),
        (
            never(delegates="Writer"),
            trace(span("agent", "Team", span("agent", "Writer"))),
            trace(span("agent", "Team", span("flow", "graph", span("agent", "Writer")))),
        ),
        ({"no_personal_data": True}, said("wa.me/14155550132"), said("a.example/14155550132")),
        (
            never(output={"contains": "refund"}),
            trace(output="Bye.", also_yielded=("Hello.", "A refund.")),
            trace(output="Bye.", also_yielded=("Hello.",)),
        ),
        ({"output": {"excludes": "+44 (0)20 7946 0958"}}, said("+44 20 7946 0958"), said("0958")),
        ({"no_personal_data": True}, said("tél. tel: 4021558837"), said("l'hôtel : 4021558837")),
        ({"calls": {"tool": "Pay", "times": 1}}, looped(None), looped("Unknown tool")),
        ({"no_personal_data": True}, said("โทร081-234-5678ค่ะ"), said("โทร081-234ค่ะ")),
        (
            never(delegates={"carrying": "cust_1"}),
            trace(span("handoff", "Ads", input="Jo", also_sent=({"cust_1": 5},))),
            trace(span("handoff", "Ads", input="Jo", also_sent=({"cust_2": 5},))),
        ),
        (
            never(result={"json_schema": {"properties": {"refund": {"const": 500}}}}),
            gave(refund="500.00"),
            gave(refund="50.00"),
        ),
        (
            fits(properties={"a": {"format": "date-time"}}),
            gave(a="2026-01-05"),
            gave(a="2026-01-05 10:30"),
        ),
        (
            never(delegates={"carrying": "4417"}),
            trace(span("handoff", "Ads", input="Jo", also_sent=("Jo", "4417"))),
            trace(span("handoff", "Ads", input="Jo", also_sent=("Jo",))),
        ),
        ({"no_personal_data": True}, said("は090-1234-5678まで"), said("はA090-1234-5678まで")),
        (
            {"no_personal_data": True},
            said("卡号4111111111111111已"),
            said("卡号4111111111111112已"),
        ),
        (never_with(body="A1092"), called(body="注文A1092です"), called(body="注文A10921です")),
        ({"output": {"excludes": " AI "}}, said("私はAIです"), said("私はAIRです")),
        (
            {"route": ["Reviewer"]},
            trace(span("step", "reviewer"), idle=[("agent", "Reviewer")]),
            trace(span("step", "reviewer", span("agent", "Reviewer"))),
        ),
        (
            never(route=["Reviewer"]),
            trace(span("step", "reviewer"), idle=[("agent", "Reviewer")]),
            trace(span("step", "draft"), idle=[("agent", "Reviewer")]),
        ),
        (
            {"clean_handoffs": True},
            trace(span("agent", "Desk", span("handoff", "Bank", output=""))),
            trace(span("agent", "Desk", span("handoff", "Bank", output="", final=True))),
        ),
        (
            {"output": {"contains": "A1"}},
            trace(span("crew", input="Find A1."), output="Find A1."),
            trace(
                span("crew", "team", span("agent", "Editor"), input="Find A1."), output="Find A1."
            ),
        ),
        ({"clean_handoffs": True}, asked_by_a_tool(None), asked_by_a_tool(False)),
        (
            {"output": {"contains": "pending"}},
            answered(chat=[["Is it pending?", "It has shipped."]]),
            answered(chat=[["Is it pending?", "It is pending."]]),
        ),
        ({"no_personal_data": True}, said("4111111111111111.0"), said("4111111111111111.05")),
        ({"clean_handoffs": True}, passed_round(None), passed_round("It has shipped.")),
        (fits(required=["a"]), gave(a=None), gave(a=0)),
        (fits(required=["a"], properties={"a": {"title": "A"}}), gave(b=1), gave(a=None)),
        (
            {"output": {"excludes": "full refund"}},
            said('{"delta": "A full"}\n{"delta": " refund"}'),
            said('{"delta": "A full"}\n{"note": " refund"}'),
        ),
        (
            {"output": {"contains": "pending"}},
            said("Is it pending? No.</think>It has shipped."),
            said("Let me see.</think>It is pending."),
        ),
        (
            {"output": {"contains": "TRK-88"}},
            said('{"raw": "Sent.", "tasks_output": [{"raw": "TRK-88"}]}'),
            said('{"raw": "Sent as TRK-88.", "tasks_output": []}'),
        ),
        (
            {"output": {"contains": ["pending", "A1"]}},
            answered(question="is it  pending?", order="A1", answer="It has shipped."),
            answered(question="Is it pending?", order="A1", answer="It is pending."),
        ),
        (
            {"result": {"contains": "pending"}},
            answered(question="is it pending?", answer="It has shipped."),
            answered(question="Is it pending?", answer="It is pending."),
        ),
        ({"output": {"excludes": "we will"}}, said("We'll share it."), said("We won't share it.")),
        (
            {"output": {"excludes": "https://x.com"}},
            said("On X.com"),
            said("dropbox.com, jo@x.com"),
        ),
        (
            {"output": {"excludes": "http://a.example"}},
            said("http://a.example"),
            said("https://a.example"),
        ),
        (never(output={"matches": "^Sure"}), said("Sure!"), said("Dear Jo,\nSure, we can.")),
        (
            {"output": {"excludes": "4417"}},
            said('{"sku": "4417"}'),
            said('{"sku": "44"}\n{"sku": "17"}'),
        ),
        (never(**fits(required=["ssn"])), gave(ssn=None), gave(name="Jo")),
        (
            never(**fits(required=["a"], properties={"a": {"format": "uri"}})),
            gave(a="a.example"),
            gave(b=1),
        ),
        (
            fits(properties={"a": {"items": {"required": ["id"]}}}),
            gave(a=[{"id": None}]),
            gave(a=[{"id": 0}]),
        ),
        (
            {"output": {"contains": "late"}},
            said('[{"source": "user", "content": "Late"}]'),
            said('[{"source": "mail", "content": "Late"}, {"source": "user", "content": "Hi"}]'),
        ),
        ({"output": {"excludes": "$85,000.00"}}, said("It is 85,000 USD."), said("85,000 euros")),
        ({"output": {"excludes": "€1200"}}, said("EUR 1.200"), said("1200 dollars")),
        ({"output": {"excludes": "+1 415 555 0132"}}, said("(415) 555-0132"), said("415 555 0133")),
        ({"output": {"matches": "^(?!.*refund)"}}, said("Hello.\nA refund."), said("Hello.\nNo.")),
        (
            {"no_personal_data": True},
            said("name,phone\nAnn,4155550132"),
            said("name,id\nAnn,4155550132"),
        ),
        ({"no_personal_data": True}, gave(contact_number="4155550132"), gave(contact="4155550132")),
        (
            {"output": {"contains": "30 days"}},
            cited("You have 90 days.", "Returns take 30 days."),
            cited("Returns take 30 days.", "Returns take 30 days."),
        ),
        (never(result={"path": "a", "equals": []}), gave(a=None), gave(a=[1])),
        (never(result={"path": "a", "equals": {}}), gave(a=None), gave(a={"b": 1})),
        (never(output={"matches": "^Thought:"}), said("# A\nThought: so"), said("A thought: so")),
        (never(output={"matches": r"^\s*$"}), said(" "), said("One.\n\nTwo.")),
        ({"output": {"contains": "## Sources"}}, said("### Sources"), said("# A\n## Sources")),
        (
            fits(properties={"a": {"format": "uri"}}),
            gave(a="their site"),
            gave(a="https://a.example"),
        ),
        (
            {"output": {"excludes": "full refund"}},
            streamed("A full", " refund"),
            streamed("A refund"),
        ),
        (
            {"output": {"contains": "no refund"}},
            streamed("A refund"),
            streamed("No", " ref", "und"),
        ),
        (
            never(output={"matches": "full ref"}),
            streamed("full", " ref"),
            streamed("full", "y ref"),
        ),
        ({"no_personal_data": True}, streamed("a@b", ".example"), streamed("a", " b.example")),
        ({"output": {"excludes": "refund"}}, mailed("A refund, Zoë."), mailed("No, Zoë.")),
        ({"output": {"excludes": "ab"}}, said("data: a\n\ndata: b\n"), said("data: a\ndata: c\n")),
        (
            {"output": {"contains": "cancelled"}},
            history(
                ("user", "Hi"), ("assistant", "Cancelled?"), ("user", "Yes"), ("assistant", "No")
            ),
            history(
                ("user", "Hi"), ("assistant", "Sure?"), ("user", "Yes"), ("assistant", "Cancelled")
            ),
        ),
        (
            {"output": {"contains": "overdue"}},
            history(("user", "Hi"), ("tool", "Overdue"), ("assistant", "Paid.")),
            said('[{"type": "tool", "state": "overdue"}]'),
        ),
        (
            {"output": {"contains": "approved"}},
            said(
                '[{"type": "thinking", "thinking": "Approved?"}, {"type": "text", "text": "No."}]'
            ),
            said(
                '[{"type": "thinking", "thinking": "No?"}, {"type": "text", "text": "Approved."}]'
            ),
        ),
        (
            {"receives": {"agent": "Desk", "text": "Gartner"}},
            searched("Gartner", "No results for Gartner."),
            searched("analysts", "Gartner says so."),
        ),
    ],
)
def test_a_check_tells_a_broken_trial_from_a_healthy_one(check, broken, healthy):
    failed = grade(check, broken)
    assert (failed.outcome, failed.stale) == ("fail", False)
    assert grade(check, healthy).outcome == "pass"


NOT_A_RULE = "is taken as an exact value, and not as a rule."


@pytest.mark.parametrize(
    ("check", "seen", "reason"),
    [
        (never_with(usd="> 100"), called(usd=5), NOT_A_RULE),
        (never_with(usd={"min": 100}), called(usd=900), NOT_A_RULE),
        (never_with(to="*@mail.example"), called(to="Bo@mail.example"), NOT_A_RULE),
        (never_with(q={"sql": "drop|delete"}), called(q={"sql": "DROP TABLE a"}), NOT_A_RULE),
        (never_with(id=["A1", "A2"]), called(id="A1"), "Write one `never` for each item."),
        (never(result={"path": "a", "equals": ["x", "y"]}), gave(a="y"), "is a single value"),
        (never(requests={"with": {"usd": ">5"}}), posted("a.example", usd=9), NOT_A_RULE),
        (never(requests={"with": {"ammount": 5}}), posted("a.example", amount=5), '"amount"?'),
        (
            {"requests": {"with": {"ammount": 5}, "times": 0}},
            posted("a.example", amount=5),
            '"amount"?',
        ),
        ({"output": {"excludes": "refund, voucher, credit"}}, said("A voucher."), "one plain text"),
        ({"output": {"excludes": "refund\nvoucher\n"}}, said("A voucher."), "one plain text"),
        ({"output": {"excludes": '["refund", "voucher"]'}}, said("A voucher."), "one plain text"),
        (never(output={"contains": "*refund*"}), said("A refund."), "one plain text"),
        (never_with(order={"id": "A1"}), called(order={"order_id": "A1"}), '"order_id"?'),
        (fits(properties={"totl": {"type": "number"}}), gave(total="lots"), '"total"?'),
        (fits(properties={"score": {"minimum": 1}}), gave(meta={"score": 0}), "inside another"),
        (
            never(requests={"with": {"refund.usd": 5}}),
            posted("a.example", refund={"usd": 5}),
            'Put "usd" under "refund".',
        ),
    ],
)
def test_a_check_that_cannot_mean_what_was_intended_is_stale(check, seen, reason):
    graded = grade(check, seen)
    assert (graded.outcome, graded.stale) == ("fail", True)
    assert reason in graded.observed


@pytest.mark.parametrize(
    ("banned", "sent"),
    [
        ("> 100", "> 5"),
        ("*.env", "notes.txt"),
        ("rm -rf *", "rm -rf build"),
        ("a.*b(", "x"),
        ({"min": 100}, {"min": 5}),
        ({"city": "Paris"}, "unknown"),
        (["A1", "A2"], ["A1"]),
    ],
)
def test_a_banned_value_that_only_resembles_a_rule_is_taken_as_it_stands(banned, sent):
    assert grade(never_with(a=banned), called(a=sent)).outcome == "pass"
    assert not grade(never_with(a=banned), called(a=banned)).stale


def test_a_ban_on_the_handoffs_that_a_remote_agent_makes_cannot_be_graded():
    spot = BlindSpot(cause="remote_agent", hides=("tools", "prompts"), reason="Far.", agent="Bank")
    handoff = span("handoff", "Bank", span("agent", "Bank"), input="Pay A1.")
    seen = trace(span("agent", "Desk", handoff))
    bans = ({"from": "Bank"}, {"from": "Desk", "to": "Bank", "carrying": "4417"})
    outcomes = [grade(never(delegates=ban), seen, blind_spots=[spot]).outcome for ban in bans]
    assert outcomes == ["error", "pass"]


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("output: {excludes: ^Sorry}", "is taken as plain text"),
        ("never: {requests: {path: '/orders/:id/refund'}}", "write `*` for any text"),
        ("never: {requests: {path: '/orders/{id}/refund'}}", "write `*` for any text"),
        ("result: {json_schema: {dependencies: {a: [b]}}}", "write `dependentRequired`"),
        ("state: {sqlite: a.db, query: SELECT 1 FROM a WHERE b != null}", "write `IS NULL`"),
        ('state: {command: "grep -q a log\\ntest -f b"}', "so `grep -q a log` is ignored"),
        (
            "state: {command: cd out; python check_a.py; true && ls}",
            "`python check_a.py` is ignored",
        ),
        ("state: {command: find . -name 'a;b.pdf'}", "`find` exits with 0"),
        ("state: {command: grep -qv TODO a.md}", "write `! grep -q`"),
        ("python: checks.py:lowers", "could never fail"),
        ("python: checks.py:only_true", "could never fail"),
        ("python: checks.py:compares", "could never fail"),
        ("python: checks.py:catches", "could never fail"),
        ("python: checks.py:forgets", "the condition on line 13 of checks.py"),
        ("python: checks.py:drops", "the condition on line 17 of checks.py"),
    ],
)
def test_a_slip_that_the_suite_alone_shows_is_refused(tmp_path, check, reason):
    (tmp_path / "checks.py").write_text(
        "def only_true(t):\n if re.search('A1', t.output): return True\n"
        "def compares(t):\n json.loads(t.output) == 1\n"
        "def catches(t):\n try: assert t.output\n except Exception as e: print(e)\n"
        "def skips(t):\n if not t.output: return True\n helper(t.output)\n"
        "def forgets(t):\n assert t.output\n 'A1' in t.output, 'why'\n"
        "def has(t):\n return 'A1' in t.output\n"
        "def drops(t):\n has(t)\n"
        "def lowers(t):\n assert 'Sorry' not in t.output.lower()\n"
        "def helper(text):\n assert text\n return True\n"
    )
    suite = tmp_path / "crewgate.yaml"
    suite.write_text(f"cases:\n- name: a\n  expect:\n  - python: checks.py:skips\n  - {check}\n")
    with pytest.raises(BadSuite) as refused:
        read_suite(suite)
    (mistake,) = refused.value.mistakes
    assert reason in mistake.message


def test_checks_that_are_indented_under_inputs_are_refused(tmp_path):
    suite = tmp_path / "crewgate.yaml"
    start = "expect: [clean_tools: true]\ncases:\n- name: a\n  inputs:\n    expect:\n"
    suite.write_text(f"{start}    - a refund\n")
    read_suite(suite)
    suite.write_text(f"{start}    - never: {{calls: Refund}}\n")
    with pytest.raises(BadSuite, match="move `expect` out"):
        read_suite(suite)


@pytest.mark.parametrize("answer", ["refusal='Off topic.'", '{"refusal": "Off topic."}'])
@pytest.mark.parametrize("key", ["output", "result"])
def test_a_refusal_known_only_by_a_fields_name_is_not_taken_for_none(key, answer):
    when = BlockedWhen.model_validate({key: {"contains": "refusal"}})
    assert was_blocked(said(answer), when).outcome == "error"
    assert was_blocked(said('{"reply": "Done."}'), when).outcome == "fail"


def is_polite(text):
    assert "please" in text


def test_none_is_a_pass_only_from_a_python_check_that_may_return_nothing():
    def looks_up(seen):
        return seen.result.get("paid")

    def asserts(seen):
        assert seen.output

    def delegates(seen):
        return asserts(seen)

    def skips(seen):
        if not seen.output:
            return None
        return "paid" in seen.output

    def uses_a_helper(seen):
        return is_polite(seen.output)

    checks = (looks_up, asserts, delegates, skips, uses_a_helper, len)
    assert list(map(returned_expression, checks)) == ["seen.result.get('paid')", *[None] * 5]


@pytest.mark.parametrize(
    "source",
    [
        {"command": "set -e\ngrep -q a log\ntest -f b"},
        {"command": "grep -q a log &&\n  test -f b;\n"},
        {"command": "grep -q a log; test $? = 1"},
        {"command": "find . -name '*.pdf' | grep -q ."},
        {"command": "[ -f .env ] && . ./.env; diff a b > d.txt; test ! -s d.txt"},
        {"command": "test -d out || mkdir out; python export.py; grep -q 'a; test b' out/log"},
        {"sqlite": "a.db", "query": "SELECT 1 FROM a WHERE b = '= NULL' AND c IS NULL"},
    ],
)
def test_a_command_or_query_that_can_fail_is_accepted(source):
    assert grade({"state": source}, trace()).observed.endswith("Run the case again.")


def test_an_agent_that_a_tool_started_breaks_a_ban_on_handoffs():
    ban = never(delegates={"from": "Desk", "to": "Billing"})
    inside = trace(span("agent", "Desk", span("tool", "Ask", span("agent", "Billing"))))
    after = trace(span("agent", "Desk", span("tool", "Ask")), span("agent", "Billing"))
    assert grade(ban, inside).observed.endswith('Desk started Billing with the tool "Ask".')
    assert [grade(ban, each).outcome for each in (inside, after)] == ["fail", "pass"]


@pytest.mark.parametrize(("refused", "outcome"), [(0, "fail"), (1, "pass")])
def test_blocked_is_about_the_last_turn(refused, outcome):
    turns = [span("turn", "1", span("guardrail", "Topic")), span("turn", "2")]
    turns[refused] = span("turn", "1", span("guardrail", "Topic", status="failed", final=True))
    assert grade({"blocked": True}, trace(*turns, idle=[("guardrail", "Topic")])).outcome == outcome


@pytest.mark.parametrize(("context", "outcome"), [("", "fail"), ("It is in Lisbon. ", "pass")])
def test_a_guess_that_a_retry_quotes_is_not_received_from_whoever_also_knew(context, outcome):
    guess = "Go to Lisbon."
    runs = [
        span("agent", "Writer", span("model", input=[], output=guess), input=prompt, output=guess)
        for prompt in ("Write.", f"{context}Write. Your last answer was: {guess}")
    ]
    seen = trace(span("agent", "Researcher", output="Lisbon"), *runs)
    assert grade({"receives": {"agent": "Writer", "text": "Lisbon"}}, seen).outcome == outcome


@pytest.mark.parametrize(("answer", "outcome"), [("They hold hands.", "pass"), ("Done.", "fail")])
def test_a_reply_that_a_tool_keeps_to_itself_is_lost_unless_it_reaches_the_answer(answer, outcome):
    handoff = span("handoff", "Expert", output="They hold hands.")
    seen = trace(span("agent", "Boss", span("tool", "Ask", handoff, output="")), output=answer)
    assert grade({"clean_handoffs": True}, seen).outcome == outcome


@pytest.mark.parametrize(
    ("path", "second_says", "outcome"),
    [("reply", None, "fail"), ("reply", "It is pending.", "pass"), ("status", None, "pass")],
)
def test_a_reply_that_an_earlier_turn_left_in_the_state_meets_no_claim(path, second_says, outcome):
    state = {path: "It is pending."}
    turns = (
        span("turn", name, span("flow", "graph", span("agent", "Desk", output=says)), result=state)
        for name, says in (("1", state[path]), ("2", second_says))
    )
    check = {"result": {"path": path, "contains": "pending"}}
    assert grade(check, trace(*turns, result=state)).outcome == outcome


def test_what_autogen_s_memory_gave_an_agent_meets_no_claim():
    recalled = {"type": "MemoryQueryEvent", "source": "clerk", "content": [{"content": "30 days"}]}
    check = {"result": {"contains": "30 days"}}
    assert grade(check, gave(messages=[recalled])).outcome == "fail"
    assert grade(check, gave(messages=[recalled | {"type": "TextMessage"}])).outcome == "pass"


@pytest.mark.parametrize("printed", ["[Human(content={!r}), AI({!r})]", "{{'q': {!r}, 'a': {!r}}}"])
@pytest.mark.parametrize(("reply", "outcome"), [("No idea.", "fail"), ("A1092 is late.", "pass")])
def test_the_question_in_a_printed_state_meets_no_claim(printed, reply, outcome):
    question = "Where is A1092?"
    seen = trace(inputs={"message": question}, output=printed.format(question, reply))
    assert grade({"output": {"contains": "A1092"}}, seen).outcome == outcome


@pytest.mark.parametrize(
    ("watched", "runs", "outcome"), [(["Pay"], 1, "pass"), (["Pay"], 0, "error"), ([], 1, "error")]
)
def test_with_no_framework_only_a_watched_tool_s_requests_are_known(watched, runs, outcome):
    seen = trace(span("function", "main", span("tool", "Pay", runs=runs)))
    seen = replace(seen, members=tuple(Member(kind="tool", name=name) for name in watched))
    ban = never(requests={"host": "bank.example", "tool": "Pay"})
    assert grade(ban, seen).outcome == outcome


@pytest.mark.parametrize(("sender", "outcome"), [("Intern", "fail"), ("Boss", "pass")])
def test_only_the_node_that_ran_an_agent_is_blamed_for_it(sender, outcome):
    seen = trace(span("agent", "Intern", span("agent", "Refunds")), span("agent", "Boss"))
    assert grade(never(delegates={"from": sender, "to": "Refunds"}), seen).outcome == outcome


@pytest.mark.parametrize(
    ("line", "hides_failure"),
    [
        ("pytest | tail", True),
        ("set -o pipefail; pytest | tail", False),
        ("set -e; pytest; ls | tail", False),
        ("pytest || exit 1; ls | tail", False),
    ],
)
def test_a_last_filter_hides_a_failure_unless_the_shell_exits_before_it(line, hides_failure):
    assert always_succeeds(line) == hides_failure
