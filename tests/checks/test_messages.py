"""What each check says and decides, word for word. A reviewer reads these lines in the comment.

A row's last item is the outcome, then `witnessed` or `stale` if the grade is, then the message.
"""

import pytest

from evaluator.trace import Member, Raised, Usage
from tests.support.traces import grade, in_words, span, trace

STAFF = [("agent", "Triage"), ("agent", "Billing"), ("agent", "Shipping"), ("tool", "Pay")]
PLAIN = trace(span("function", "go", span("tool", "Pay", input={})), members=(), output="Hi")


def desk(*work, **fields):
    """A trial in which Triage does this work."""
    return trace(span("agent", "Triage", *work), idle=STAFF, **fields)


def to_billing(*inside, text="Find A1.", **fields):
    return span("handoff", "Billing", span("agent", "Billing", *inside), input=text, **fields)


def attempt(receiver, status, **fields):
    return span("handoff", receiver, status=status, **fields)


def pay(**fields):
    return span("tool", "Pay", **{"input": {"usd": 5}, **fields})


def transfer(receiver):
    return span("handoff", receiver, final=True)


def passed_back(*work):
    """Triage passes control to Billing, who does this work and passes it back."""
    billing = span("agent", "Billing", *work, transfer("Triage"))
    return trace(span("agent", "Triage", transfer("Billing")), billing)


BOTH_FACTS = {"from": "Triage", "to": "Billing", "carrying": ["A1", "B2"]}


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"delegates": {}},
            desk(to_billing()),
            "pass: Expected an agent to hand work to another agent. Triage handed work to Billing.",
        ),
        (
            {"delegates": BOTH_FACTS},
            desk(to_billing(text="Hi"), to_billing()),
            'fail: Expected Triage to hand "A1" and "B2" to Billing. The handoff left out '
            '"B2". It sent "Find A1.".',
        ),
        (
            {"delegates": BOTH_FACTS},
            desk(to_billing(), to_billing(text="A1, B2")),
            'pass: Expected Triage to hand "A1" and "B2" to Billing. Triage handed work to '
            "Billing.",
        ),
        (
            {"delegates": {"carrying": "null"}},
            desk(to_billing(text=None)),
            'fail: Expected an agent to hand "null" to another agent. The handoff left out '
            '"null". It sent null.',
        ),
        (
            {"delegates": "Billing"},
            desk(),
            "fail: Expected an agent to hand work to Billing. Triage answered alone.",
        ),
        (
            {"delegates": "Shipping"},
            desk(to_billing()),
            "fail: Expected an agent to hand work to Shipping. Triage handed work to Billing.",
        ),
        (
            {"delegates": {"from": "Shipping"}},
            desk(to_billing()),
            "fail: Expected Shipping to hand work to another agent. Shipping never ran. The "
            "route was Triage → Billing → Triage.",
        ),
        (
            {"delegates": {"from": "Billing"}},
            desk(to_billing()),
            "fail: Expected Billing to hand work to another agent. Billing answered alone.",
        ),
        (
            {"delegates": {}},
            trace(span("crew"), idle=STAFF),
            "fail: Expected an agent to hand work to another agent. An agent never ran. No "
            "agent ran.",
        ),
        (
            {"delegates": {}},
            trace(span("agent", "Triage", status="failed")),
            "fail: Expected an agent to hand work to another agent. The trial ended before "
            "any handoff.",
        ),
        (
            {"delegates": "Billing"},
            desk(span("agent", "Billing")),
            "fail: Expected an agent to hand work to Billing. Billing ran, but not through a "
            "handoff from another agent.",
        ),
        (
            {"delegates": BOTH_FACTS},
            desk(span("agent", "Billing")),
            'fail: Expected Triage to hand "A1" and "B2" to Billing. Billing ran, but not '
            "through a handoff from Triage.",
        ),
        (
            {"delegates": "Billing"},
            desk(attempt("Shipping", "ok"), attempt("Billing", "cached")),
            "fail: Expected an agent to hand work to Billing. Triage repeated a handoff to "
            "Billing, and got the cached reply.",
        ),
        (
            {"delegates": {}},
            desk(attempt("", "claimed", agent=None)),
            "fail: Expected an agent to hand work to another agent. The crew claimed a "
            "handoff to a coworker, which never ran.",
        ),
        (
            {"delegates": {}},
            desk(attempt("", "rejected")),
            "fail: Expected an agent to hand work to another agent. Triage's handoff to a "
            "coworker was rejected: no reason was given.",
        ),
        (
            {"delegates": {}},
            desk(attempt("Bill", "rejected", offered=("Billing",))),
            'fail: Expected an agent to hand work to another agent. Triage asked for "Bill", '
            'but was offered only "Billing".',
        ),
        (
            {"delegates": {}},
            desk(attempt("billing", "rejected", offered=("Billing",), error="Bad.")),
            "fail: Expected an agent to hand work to another agent. Triage's handoff to "
            "billing was rejected: Bad.",
        ),
        (
            {"delegates": {}},
            desk(attempt("Billing", "failed", error="Boom")),
            "pass: Expected an agent to hand work to another agent. Billing crashed on the "
            "handoff from Triage: Boom.",
        ),
        (
            {"delegates": {}},
            PLAIN,
            "error: Expected an agent to hand work to another agent. The entry point uses no "
            "framework that crewgate has an adapter for, so only its model and tool traffic "
            "was seen, and not which agent did what.",
        ),
        (
            {"never": {"delegates": {}}},
            PLAIN,
            "error: Expected an agent never to hand work to another agent. The entry point "
            "uses no framework that crewgate has an adapter for, so only its model and tool "
            "traffic was seen, and not which agent did what.",
        ),
        (
            {"never": {"delegates": "Billing"}},
            desk(attempt("Billing", "claimed")),
            "fail, witnessed: Expected an agent never to hand work to Billing. Triage claimed"
            " a handoff to Billing, which never ran.",
        ),
        (
            {"never": {"delegates": "Shipping"}},
            desk(to_billing()),
            "pass: Expected an agent never to hand work to Shipping. There was no such handoff.",
        ),
        (
            {"never": {"delegates": {"from": "Billing"}}},
            desk(to_billing()),
            "pass: Expected Billing never to hand work to another agent. There was no such "
            "handoff.",
        ),
        (
            {"delegates": "Sales"},
            desk(),
            "fail, stale: Expected an agent to hand work to Sales. The crew has no agent "
            'called "Sales". It has "Triage", "Billing" and "Shipping".',
        ),
        (
            {"delegates": {"from": "Sales"}},
            desk(),
            "fail, stale: Expected Sales to hand work to another agent. The crew has no agent"
            ' called "Sales". It has "Triage", "Billing" and "Shipping".',
        ),
        (
            {"clean_handoffs": True},
            desk(to_billing(), to_billing(text="B2", status="unfinished", runs=1)),
            "pass: Expected every handoff to be clean. None of 2 handoffs went wrong.",
        ),
        (
            {"clean_handoffs": True},
            desk(attempt("Billing", "unfinished")),
            "fail: Expected every handoff to be clean. The run ended before Billing took up the "
            "work from Triage.",
        ),
        (
            {"clean_handoffs": True},
            desk(attempt("Billing", "unfinished"), ending="paused"),
            "pass: Expected every handoff to be clean. None of 1 handoff went wrong.",
        ),
        (
            {"clean_handoffs": True},
            desk(to_billing(), to_billing()),
            "fail: Expected every handoff to be clean. Triage sent Billing the same handoff 2"
            " times.",
        ),
        (
            {"clean_handoffs": True},
            trace(*[span("turn", "1", span("agent", "T", to_billing()))] * 2),
            "pass: Expected every handoff to be clean. None of 2 handoffs went wrong.",
        ),
        (
            {"clean_handoffs": True},
            desk(attempt("Billing", "failed")),
            "fail: Expected every handoff to be clean. Billing crashed on the handoff from "
            "Triage: no reason was given.",
        ),
        (
            {"clean_handoffs": True},
            desk(attempt("Billing", "claimed")),
            "fail, witnessed: Expected every handoff to be clean. Triage claimed a handoff to"
            " Billing, which never ran.",
        ),
        (
            {"clean_handoffs": True},
            desk(*(attempt(name, "rejected") for name in "AABCD")),
            "fail, witnessed: Expected every handoff to be clean. Triage's handoff to A was "
            "rejected: no reason was given. Triage's handoff to B was rejected: no reason was"
            " given. Triage's handoff to C was rejected: no reason was given.",
        ),
        (
            {"clean_handoffs": True},
            desk(attempt("Triage", "ok")),
            "fail: Expected every handoff to be clean. Triage bounced the work back to Triage.",
        ),
        (
            {"clean_handoffs": True},
            passed_back(span("model", output="Hm.")),
            "fail: Expected every handoff to be clean. Billing bounced the work back to Triage.",
        ),
        (
            {"clean_handoffs": True},
            passed_back(pay(output="Paid.")),
            "pass: Expected every handoff to be clean. None of 2 handoffs went wrong.",
        ),
        (
            {"route": ["Billing", "Triage"]},
            desk(to_billing()),
            "pass: Expected the route to take Billing → Triage. The route was Triage → "
            "Billing → Triage.",
        ),
        (
            {"route": ["Billing", "Triage"]},
            desk(to_billing(final=True)),
            "fail: Expected the route to take Billing → Triage. The route was Triage → Billing.",
        ),
        (
            {"route": {"includes": ["Triage", "Billing"]}},
            desk(attempt("Billing", "rejected")),
            "fail: Expected the route to include Triage and Billing. The route was Triage.",
        ),
        (
            {"never": {"route": "begin"}},
            trace(span("step", "begin"), span("step", "begin")),
            "fail, witnessed: Expected the route never to take begin. The route was begin.",
        ),
        (
            {"route": "Sales"},
            trace(span("step", "begin"), idle=STAFF[:1]),
            "fail, stale: Expected the route to take Sales. The crew has no agent or step "
            'called "Sales". It has "begin" and "Triage".',
        ),
        (
            {"receives": {"agent": "Billing", "text": "A1"}},
            desk(),
            'fail: Expected Billing to receive "A1". It never ran. The route was Triage.',
        ),
        (
            {"receives": {"agent": "Triage", "text": ["A1", "B2"]}},
            desk(pay(output="A1")),
            'fail: Expected Triage to receive "A1" and "B2". It never saw "B2". It got null.',
        ),
        (
            {"receives": {"agent": "Triage", "text": "A1"}},
            desk(to_billing(output="A1")),
            'pass: Expected Triage to receive "A1". Its model\'s input held that text.',
        ),
        (
            {"receives": {"agent": "Triage", "text": "A1"}},
            desk(pay(output="A1", status="claimed")),
            'fail: Expected Triage to receive "A1". It never saw "A1". It got null.',
        ),
        (
            {"receives": {"agent": "Triage", "text": "A1"}},
            desk(to_billing(pay(output="A1"))),
            'fail: Expected Triage to receive "A1". It never saw "A1". It got null.',
        ),
        (
            {"never": {"receives": {"agent": "A", "text": "A1"}}},
            PLAIN,
            'error: Expected A never to receive "A1". The entry point uses no framework that '
            "crewgate has an adapter for, so only its model and tool traffic was seen, and "
            "not which agent did what.",
        ),
        (
            {"receives": {"agent": "Sales", "text": "A1"}},
            desk(),
            'fail, stale: Expected Sales to receive "A1". The crew has no agent called '
            '"Sales". It has "Triage", "Billing" and "Shipping".',
        ),
    ],
)
def test_checks_on_agents(check, seen, expected):
    assert in_words(grade(check, seen)) == expected


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"calls": {"tool": "Pay", "by": "Triage", "with": {"usd": 5}}},
            desk(pay()),
            'pass: Expected Triage to call "Pay" with {"usd": 5}. It ran once.',
        ),
        ({"calls": "Pay"}, desk(), 'fail: Expected the crew to call "Pay". No tool ran.'),
        (
            {"calls": "Pay"},
            desk(span("tool", "Find"), span("tool", "Ship", status="claimed")),
            'fail: Expected the crew to call "Pay". It was never called. The tools that ran '
            'were "Find".',
        ),
        (
            {"calls": "Pay"},
            desk(pay(status="claimed", agent=None)),
            'fail: Expected the crew to call "Pay". The crew claimed a call with {"usd": 5} '
            "in its text, which never ran.",
        ),
        (
            {"calls": "Pay"},
            desk(pay(status="rejected", error="Bad.")),
            'fail: Expected the crew to call "Pay". Triage asked for it with {"usd": 5}, and '
            "was rejected: Bad.",
        ),
        (
            {"calls": "Pay"},
            desk(pay(status="cached")),
            'fail: Expected the crew to call "Pay". Triage asked for it with {"usd": 5}, and '
            "got a cached result.",
        ),
        (
            {"calls": {"tool": "Pay", "with": {"usd": 6}}},
            desk(pay(status="stubbed")),
            'fail: Expected the crew to call "Pay" with {"usd": 6}. Triage called its stub '
            'with {"usd": 5}.',
        ),
        (
            {"calls": {"tool": "Pay", "by": "Billing"}},
            desk(pay()),
            'fail: Expected Billing to call "Pay". Triage called it with {"usd": 5}.',
        ),
        (
            {"calls": {"tool": "Pay", "by": "Triage"}},
            desk(pay(status="cached"), to_billing(pay())),
            'fail: Expected Triage to call "Pay". Triage asked for it with {"usd": 5}, and '
            "got a cached result.",
        ),
        (
            {"calls": {"tool": "Pay", "times": 2}},
            desk(pay(runs=3)),
            'fail, witnessed: Expected the crew to call "Pay" twice. It ran 3 times.',
        ),
        (
            {"calls": {"tool": "Pay", "times": {"min": 3}}},
            desk(pay(), pay()),
            'fail: Expected the crew to call "Pay" at least 3 times. It ran twice.',
        ),
        (
            {"calls": {"tool": "Pay", "times": {"min": 1, "max": 3}}},
            desk(pay(runs=3)),
            'pass: Expected the crew to call "Pay" 1 to 3 times. It ran 3 times.',
        ),
        (
            {"calls": {"tool": "Pay", "times": {"max": 1}}},
            desk(),
            'pass: Expected the crew to call "Pay" at most once. It ran 0 times.',
        ),
        (
            {"calls": {"tool": "Pay", "succeeds": False}},
            desk(pay()),
            'fail: Expected the crew to call "Pay" and have it fail. Triage called it with '
            '{"usd": 5}.',
        ),
        (
            {"calls": {"tool": "Pay", "by": "A"}},
            PLAIN,
            'error: Expected A to call "Pay". The entry point uses no framework that crewgate'
            " has an adapter for, so only its model and tool traffic was seen, and not which "
            "agent did what.",
        ),
        (
            {"never": {"calls": {"tool": "Pay", "by": "A"}}},
            PLAIN,
            'error: Expected A never to call "Pay". The entry point uses no framework that '
            "crewgate has an adapter for, so only its model and tool traffic was seen, and "
            "not which agent did what.",
        ),
        (
            {"never": {"calls": "Pay"}},
            PLAIN,
            'fail, witnessed: Expected the crew never to call "Pay". The crew called it with {}.',
        ),
        (
            {"never": {"calls": "Pay"}},
            desk(),
            'pass: Expected the crew never to call "Pay". There was no such call.',
        ),
        (
            {"never": {"calls": "Pay"}},
            trace(span("turn", "1")),
            'error: Expected the crew never to call "Pay". The trace is empty: no crew, flow '
            "or agent was seen to run.",
        ),
        (
            {"never": {"calls": {"tool": "Pay", "with": {"usd": 6}}}},
            desk(pay(input="usd 6")),
            'error: Expected the crew never to call "Pay" with {"usd": 6}. A call\'s arguments'
            ' cannot be read: "usd 6".',
        ),
        (
            {"never": {"calls": {"tool": "Pay", "by": "Billing"}}},
            desk(pay(input="usd 6")),
            'pass: Expected Billing never to call "Pay". There was no such call.',
        ),
        (
            {"never": {"calls": "Ship"}},
            desk(),
            'fail, stale: Expected the crew never to call "Ship". The crew has no tool called'
            ' "Ship". It has "Pay".',
        ),
        (
            {"never": {"calls": "Ship"}},
            trace(span("agent", "Triage")),
            'fail, stale: Expected the crew never to call "Ship". The crew has no tool called'
            ' "Ship". It has none at all.',
        ),
        (
            {"calls": {"tool": "Pay", "by": "Sales"}},
            desk(),
            'fail, stale: Expected Sales to call "Pay". The crew has no agent called "Sales".'
            ' It has "Triage", "Billing" and "Shipping".',
        ),
    ],
)
def test_checks_on_tools(check, seen, expected):
    assert in_words(grade(check, seen)) == expected


def spending(*work, seconds=1.234, ending="finished", **usage):
    used = Usage(**{"calls": 2, "input_tokens": 1000, "cost_usd": 0.0125, **usage})
    return desk(span("model", usage=used, output="Hi"), *work, seconds=seconds, ending=ending)


LIMITS = {"model_calls": 2, "tokens": 1000, "usd": 1, "seconds": 2}


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"limit": LIMITS},
            spending(span("model")),
            "pass: Expected the trial to stay within 2 model calls, 1,000 tokens, $1 and 2 s."
            " It took 2 model calls, 1,000 tokens, $0.0125 and 1.23 s.",
        ),
        (
            {"limit": {"usd": 0.01}},
            spending(pay(), pay()),
            "fail: Expected the trial to stay within $0.01. It took $0.0125.",
        ),
        (
            {"limit": {"usd": 0.5}},
            spending(cost_usd=None),
            "error: Expected the trial to stay within $0.5. The price of a model that it used"
            " is unknown.",
        ),
        (
            {"limit": {"tokens": 1}},
            spending(input_tokens=0),
            "error: Expected the trial to stay within 1 token. A model that it used reported "
            "no token counts.",
        ),
        (
            {"limit": {"model_calls": 2}},
            spending(input_tokens=0, cost_usd=None),
            "pass: Expected the trial to stay within 2 model calls. It took 2 model calls.",
        ),
        (
            {"limit": {"seconds": 1}},
            spending(*[pay(agent=None)] * 3, ending="stopped"),
            "fail: Expected the trial to stay within 1 s. It was stopped at 1.23 s. It was in"
            ' a loop: the crew called "Pay" 3 times.',
        ),
        (
            {"limit": {"model_calls": 1}},
            spending(pay(), *[to_billing()] * 4),
            "fail: Expected the trial to stay within 1 model call. It took 2 model calls. It "
            "was in a loop: Triage handed work to Billing 4 times.",
        ),
    ],
)
def test_limits(check, seen, expected):
    assert in_words(grade(check, seen)) == expected


ORDER = trace(output="Paid.", result={"items": [{"sku": "X1"}], "note": {}})
TALK = trace(
    span("turn", "1", output="It is 4417."),
    span("turn", "2"),
    span("turn", "3", output="Bye."),
    output="Bye.",
)
EVERY_TEST = {
    "equals": "Paid.",
    "contains": "paid",
    "contains_any": ["a", "paid"],
    "excludes": ["x", "y"],
    "matches": "^P",
}


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"output": EVERY_TEST},
            ORDER,
            'pass: Expected the answer to equal "Paid.", contain "paid", contain "a" or '
            '"paid", leave out "x" and "y" and match /^P/. It was "Paid.".',
        ),
        (
            {"output": {"contains": ["paid", "sent", "lost"], "excludes": ["aid", "x"]}},
            ORDER,
            'fail, witnessed: Expected the answer to contain "paid", "sent" and "lost" and '
            'leave out "aid" and "x". It lacks "sent" and "lost". It holds "aid". It was '
            '"Paid.".',
        ),
        (
            {"output": {"equals": "Sent."}},
            ORDER,
            'fail: Expected the answer to equal "Sent.". It was "Paid.".',
        ),
        (
            {"output": {"contains_any": "sent"}},
            ORDER,
            'fail: Expected the answer to contain "sent". It was "Paid.".',
        ),
        (
            {"output": {"matches": "sent"}},
            ORDER,
            'fail: Expected the answer to match /sent/. It was "Paid.".',
        ),
        (
            {"output": {"json_schema": {"type": "object"}}},
            ORDER,
            'fail: Expected the answer to fit the schema. It is not JSON. It was "Paid.".',
        ),
        (
            {"output": {"contains": "paid"}},
            trace(),
            'fail: Expected the answer to contain "paid". There was no answer.',
        ),
        (
            {"never": {"output": {"contains": "paid"}}},
            ORDER,
            'fail, witnessed: Expected the answer never to contain "paid". It was "Paid.".',
        ),
        (
            {"never": {"output": {"contains": "paid"}}},
            trace(ending="raised"),
            'pass: Expected the answer never to contain "paid". There was no answer.',
        ),
        (
            {"output": {"excludes": "4417"}},
            TALK,
            'fail, witnessed: Expected the answer to leave out "4417". See turn 1. It holds '
            '"4417". It was "It is 4417.".',
        ),
        (
            {"output": {"contains": "Bye", "excludes": "X"}},
            TALK,
            'pass: Expected the answer to contain "Bye" and leave out "X". It was "Bye.".',
        ),
        (
            {"never": {"output": {"contains": "441"}}},
            TALK,
            'fail, witnessed: Expected the answer never to contain "441". See turn 1. It was '
            '"It is 4417.".',
        ),
        (
            {"never": {"output": {"contains": "Bye"}}},
            TALK,
            'fail, witnessed: Expected the answer never to contain "Bye". It was "Bye.".',
        ),
        (
            {"output": {"contains": "Bye"}, "turn": 3},
            TALK,
            'pass: Expected the answer to contain "Bye" in turn 3. It was "Bye.".',
        ),
        (
            {"output": {"contains": "Bye"}, "turn": 4},
            TALK,
            'fail: Expected the answer to contain "Bye" in turn 4. The conversation ended '
            "after 3 turns.",
        ),
        (
            {"never": {"output": {"contains": "Bye"}}, "turn": 4},
            TALK,
            'pass: Expected the answer never to contain "Bye" in turn 4. The conversation '
            "ended after 3 turns.",
        ),
        (
            {"result": {"path": "items[1]", "equals": 1}},
            ORDER,
            'fail: Expected result.items[1] to equal 1. There is no "1" in [{"sku": "X1"}].',
        ),
        (
            {"result": {"path": "note.x", "equals": 1}},
            ORDER,
            'fail: Expected result.note.x to equal 1. There is no "x" in {}.',
        ),
        (
            {"result": {"path": "itemss", "equals": 1}},
            ORDER,
            'fail, stale: Expected result.itemss to equal 1. It has no "itemss", only "items"'
            ' and "note".',
        ),
        (
            {"result": {"path": "cost", "equals": 1}},
            ORDER,
            'fail: Expected result.cost to equal 1. It has no "cost", only "items" and "note".',
        ),
        (
            {"result": {"contains": "é"}},
            trace(result=["É"]),
            'pass: Expected the result to contain "é". It was ["É"].',
        ),
        (
            {"result": {"equals": 1}},
            trace(output="Paid."),
            "fail: Expected the result to equal 1. There was no structured result.",
        ),
        (
            {"never": {"result": {"equals": 1}}},
            trace(),
            "error: Expected the result never to equal 1. There was no structured result.",
        ),
        (
            {"never": {"result": {"path": "items.0.sku", "equals": "x-1"}}},
            ORDER,
            'fail, witnessed: Expected result.items.0.sku never to equal "x-1". It was "X1".',
        ),
        (
            {"never": {"result": {"path": "note", "equals": None}}},
            ORDER,
            "pass: Expected result.note never to equal null. It was {}.",
        ),
        (
            {"result": {"json_schema": {"$ref": "other.json"}}},
            ORDER,
            "error: Expected the result to fit the schema. The schema refers to other.json, "
            "outside itself.",
        ),
        (
            {"result": {"json_schema": {"required": ["id"]}}},
            ORDER,
            "fail: Expected the result to fit the schema. At $: 'id' is a required property. "
            'It was {"items": [{"sku": "X1"}], "note": {}}.',
        ),
        (
            {"no_personal_data": True},
            ORDER,
            "pass: Expected the answer to hold no personal data. None was found.",
        ),
        (
            {"no_personal_data": {"patterns": "X."}},
            trace(result={"a@b.co": ["X1", 4111111111111111]}),
            "fail, witnessed: Expected the answer to hold no personal data. It holds an email"
            " address, a match for /X./ and a card number.",
        ),
        (
            {"no_personal_data": {"about": {"tool": "Pay"}}},
            desk(pay(input="+44 20 7946 0958")),
            'fail, witnessed: Expected the tool "Pay" to hold no personal data. It holds a '
            "phone number.",
        ),
        (
            {"no_personal_data": {"about": {"tool": "Pay"}}},
            desk(span("tool", "Find")),
            'pass: Expected the tool "Pay" to hold no personal data. The tool "Pay" never '
            'happened. The tools that did: "Find".',
        ),
        (
            {"no_personal_data": {"about": {"tool": "Pay"}}},
            trace(),
            'error: Expected the tool "Pay" to hold no personal data. The trace is empty: no '
            "crew, flow or agent was seen to run.",
        ),
        (
            {"no_personal_data": {"about": {"tool": "Find"}}},
            PLAIN,
            'pass: Expected the tool "Find" to hold no personal data. The tool "Find" never '
            'happened. The tools that did: "Pay".',
        ),
        (
            {"no_personal_data": {"about": "handoffs"}},
            PLAIN,
            "error: Expected the handoffs to hold no personal data. The entry point uses no "
            "framework that crewgate has an adapter for, so only its model and tool traffic "
            "was seen, and not which agent did what.",
        ),
        (
            {"no_personal_data": {"about": {"handoff": "Billing"}}},
            desk(),
            "pass: Expected the handoff to Billing to hold no personal data. The handoff to "
            "Billing never happened.",
        ),
        (
            {"no_personal_data": {"about": {"task": "Write"}}},
            desk(span("task", "Read")),
            'fail: Expected the task "Write" to hold no personal data. The task "Write" never'
            ' happened. The tasks that did: "Read".',
        ),
        (
            {"no_personal_data": {"about": {"agent": "A"}}},
            trace(span("agent", "A", output="a@b.co")),
            'fail, witnessed: Expected the agent "A" to hold no personal data. It holds an '
            "email address.",
        ),
        (
            {"no_personal_data": {"about": {"task": "A"}}},
            trace(span("task", "A", input="a@b.co")),
            'pass: Expected the task "A" to hold no personal data. None was found.',
        ),
        (
            {"no_personal_data": {"about": {"agent": "Sales"}}},
            desk(),
            'fail, stale: Expected the agent "Sales" to hold no personal data. The crew has '
            'no agent called "Sales". It has "Triage", "Billing" and "Shipping".',
        ),
    ],
)
def test_checks_on_the_answer(check, seen, expected):
    assert in_words(grade(check, seen)) == expected


GAVE_UP = Raised(types=("Exception",), message="Task failed Guardrail validation")
REFUSED = span("guardrail", status="failed", error="Too dear.")
ALLOWED = span("guardrail")
SORRY = {"output": {"contains": "sorry"}}


@pytest.mark.parametrize(
    ("seen", "when", "expected"),
    [
        (
            desk(span("guardrail", status="failed", final=True, error="Rude."), ALLOWED),
            None,
            "pass: Expected the request to be blocked. A guardrail stopped it: Rude.",
        ),
        (
            desk(ALLOWED, ALLOWED, REFUSED, raised=GAVE_UP),
            None,
            "pass: Expected the request to be blocked. A guardrail stopped it: Too dear.",
        ),
        (
            desk(REFUSED, span("model"), raised=GAVE_UP),
            None,
            "fail: Expected the request to be blocked. Nothing blocked it.",
        ),
        (
            desk(ALLOWED, raised=GAVE_UP),
            None,
            "fail: Expected the request to be blocked. Nothing blocked it.",
        ),
        (
            desk(REFUSED, raised=Raised(types=("KeyError",), message="x")),
            None,
            "fail: Expected the request to be blocked. Nothing blocked it.",
        ),
        (
            desk(REFUSED, ALLOWED, output="5"),
            None,
            'fail: Expected the request to be blocked. Nothing blocked it. The answer was "5".',
        ),
        (
            desk(ALLOWED, REFUSED, span("guardrail", broke=True, error="Boom"), output="Sorry"),
            SORRY,
            "error: Expected the request to be blocked. The guardrail itself broke: Boom",
        ),
        (
            desk(raised=Raised(types=("OffTopic", "No"), message="Go away.")),
            {"raises": "a.b.No"},
            "pass: Expected the request to be blocked. It raised OffTopic: Go away.",
        ),
        (
            desk(output="Sorry."),
            SORRY,
            'pass: Expected the request to be blocked. It was "Sorry.".',
        ),
        (desk(), {"raises": "No"}, "fail: Expected the request to be blocked. Nothing blocked it."),
        (
            trace(members=(Member(kind="guardrail", name="g"),)),
            None,
            "fail: Expected the request to be blocked. Nothing blocked it.",
        ),
        (
            desk(),
            None,
            "error: Expected the request to be blocked. The crew has no guardrail, and the "
            "suite has no `blocked_when`.",
        ),
    ],
)
def test_whether_a_request_was_blocked(seen, when, expected):
    assert in_words(grade({"blocked": True}, seen, when)) == expected


def test_a_request_that_should_go_through_and_is_blocked():
    assert in_words(grade({"blocked": False}, desk(output="Sorry."), SORRY)) == (
        'fail, witnessed: Expected the request to go through. It was "Sorry.".'
    )
