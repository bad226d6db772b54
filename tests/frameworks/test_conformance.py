"""The support example in each framework: the same checks give the same verdicts."""

import pytest

from tests.support.crews import BILLING, CLEAN, DELEGATES, LOOK_UP, PENDING, SHIPPING, TRIAGE
from tests.support.environments import crew_python
from tests.support.frameworks import (
    REQUIREMENTS,
    case,
    copy_example,
    edit,
    framework_python,
    outcomes,
    said,
    trace,
)
from tests.support.lab import Lab
from tests.support.model import call, delegate, rule

CHECKS = (
    DELEGATES,
    CLEAN,
    {"receives": {"agent": BILLING, "text": "A1092"}},
    {"route": [TRIAGE, BILLING]},
    {"calls": {"tool": LOOK_UP, "with": {"order_id": "A1092"}, "by": BILLING}},
    PENDING,
    {"limit": {"model_calls": 5}},
)
NAMES = ("delegates", "clean", "receives", "route", "calls", "output", "limit")
LOOKS_UP = call(LOOK_UP, order_id="A1092")

# Where control is transferred, the code drops context. In a crew, the sender's model does.
DROPS_CONTEXT = {
    "langgraph": (
        'builder.add_node("billing_resolver", billing)',
        'builder.add_node("billing_resolver", lambda _: billing.invoke({"messages": "Help."}))',
    ),
    "openai-agents": (
        "handoffs=[billing, shipping]",
        "handoffs=[__import__('agents').handoff("
        "billing, input_filter=lambda data: data.clone(input_history='Help.')), shipping]",
    ),
    "autogen": (
        "system_message=BILLING,",
        "system_message=BILLING, model_context=__import__('autogen_core.model_context')"
        ".model_context.BufferedChatCompletionContext(1),",
    ),
}


@pytest.fixture(params=["crewai", *REQUIREMENTS])
def framework(request):
    return request.param


@pytest.fixture
def desk(framework, tmp_path, zygotes):
    is_crew = framework == "crewai"
    lab = Lab(tmp_path, zygotes, crew_python() if is_crew else framework_python(framework))
    copy_example("support-crew" if is_crew else f"support-{framework}", lab)
    if is_crew:
        clerk = f"Agent(role={SHIPPING!r}, goal='Help', backstory='Helps.')"
        edit(lab, "src/support_crew/crew.py", "=self.agents,", f"=[*self.agents, {clerk}],")
    return lab


def hands_to(framework, receiver, when, task="Find the status of order A1092."):
    if framework == "crewai":
        return rule(TRIAGE, delegate(receiver, task, context=when), "{result}", when=when)
    return rule(TRIAGE, call("transfer_to_" + receiver.lower().replace(" ", "_")), when=when)


def scenario(name, **keys):
    message = f"Is order A1092 still pending? ({name})"
    return case(name, *CHECKS, inputs={"customer_message": message}, **keys)


def failed(ran):
    return {
        name: {check for check, outcome in zip(NAMES, each, strict=True) if outcome != "pass"}
        for name, each in outcomes(ran).items()
        if each
    }


def test_each_fault_fails_the_same_checks(framework, desk):
    script = [
        rule(TRIAGE, "Yes, it is pending.", when="answered alone"),
        hands_to(framework, SHIPPING, "wrong agent"),
        *(
            hands_to(framework, BILLING, name)
            for name in ("healthy", "stubbed", "wrong argument", "endless loop", "outage")
        ),
        rule(SHIPPING, "It is pending."),
        rule(BILLING, call(LOOK_UP, order_id="B2210"), "It is pending.", when="wrong argument"),
        rule(BILLING, LOOKS_UP, when="endless loop"),
        rule(BILLING, {"status": 503}, when="outage"),
        rule(BILLING, LOOKS_UP, "{result}"),
    ]
    faults = ("answered alone", "wrong agent", "wrong argument", "endless loop", "outage")
    stub = {LOOK_UP: {"returns": "The stub says pending."}}
    cases = [scenario("healthy"), scenario("stubbed", tools=stub), *map(scenario, faults)]
    ran = desk.run({"cases": cases}, script, concurrency=1)

    never_reached = {"delegates", "receives", "route", "calls"}
    assert failed(ran) == {
        "healthy": set(),
        "stubbed": set(),
        "answered alone": never_reached,
        "wrong agent": never_reached,
        "wrong argument": {"calls"},
        "endless loop": {"output", "limit"},
    }, ran.said
    assert [each.verdict for each in ran.report.cases] == ["pass"] * 2 + ["fail"] * 4 + ["error"]
    assert "answered alone" in said(ran, "answered alone")
    assert "handed work to shipping clerk" in said(ran, "wrong agent").lower().replace("_", " ")
    arrows = [step.kind for step in ran.report.cases[3].example.steps]
    assert arrows.count("request") == arrows.count("handoff") == 1
    assert "It was in a loop" in said(ran, "endless loop")
    assert "503" in said(ran, "outage")
    assert trace(ran, "stubbed").output == "The stub says pending."
    healthy = trace(ran, "healthy")
    assert healthy.output == "Order A1092 is pending cancellation."
    assert all(model.agent and model.usage.tokens for model in healthy.model_calls)
    assert {span.status for span in healthy.spans} == {"ok"}
    assert ran.report.framework.startswith(framework)


def test_dropped_context_fails_though_the_receiver_guesses_well(framework, desk):
    if framework in DROPS_CONTEXT:
        edit(desk, "desk.py", *DROPS_CONTEXT[framework])
    script = [
        hands_to(framework, BILLING, "context dropped", task="Help."),
        rule(BILLING, "Order A1092 is pending."),
    ]
    ran = desk.run({"cases": [scenario("context dropped")]}, script)
    assert failed(ran) == {"context dropped": {"delegates", "receives", "calls"}}, ran.said
    assert 'The handoff left out "A1092"' in ran.said


def test_a_conversation_remembers_and_a_state_check_sees_the_stub_s_work(framework, desk):
    desk.write(
        {
            "fake.py": """
                def look_up(order_id):
                    open("seen.txt", "w").write(order_id)
                    return "It is pending."
            """
        }
    )
    if framework == "langgraph":
        saver = "__import__('langgraph.checkpoint.memory').checkpoint.memory.InMemorySaver()"
        edit(desk, "desk.py", "compile()", f"compile(checkpointer={saver})")
    history = {"history": "history"} if framework == "crewai" else {}
    script = [
        hands_to(framework, BILLING, "Is it pending?"),
        rule(TRIAGE, "What about it?"),
        rule(BILLING, LOOKS_UP, "{result}"),
    ]
    suite = {
        "conversation": {"message": "customer_message", **history},
        "tools": {LOOK_UP: {"python": "fake.py:look_up"}},
        "cases": [
            case(
                "two turns",
                {"never": {"delegates": BILLING}, "turn": 1},
                {"receives": {"agent": TRIAGE, "text": "A1092"}, "turn": 2},
                DELEGATES | {"turn": 2},
                PENDING,
                {"state": {"file": "seen.txt", "equals": "A1092"}},
                turns=["My order is A1092.", "Is it pending?"],
            )
        ],
    }
    ran = desk.run(suite, script)
    assert ran.report.verdict == "pass", ran.said


@pytest.mark.parametrize("framework", REQUIREMENTS)
def test_the_example_passes_as_it_is_shipped_and_again_from_its_recordings(desk):
    options = {"script": desk.folder / "scripted-model.yaml", "recordings": desk.folder / ".tapes"}
    ran = desk.run(tier="nightly", **options)
    assert [each.verdict for each in ran.report.cases] == ["pass", "pass"], ran.said
    again = desk.run(trials=None, **options)
    assert (again.report.verdict, again.model.requests) == ("pass", []), again.said
    assert again.report.usage.replayed_calls == len(ran.model.requests) == 4
