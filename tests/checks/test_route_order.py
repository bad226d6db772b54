"""Steps that ran side by side are in no order."""

import pytest

from tests.support.crews import BILLING, SHIPPING, TRIAGE, desk
from tests.support.frameworks import framework_python
from tests.support.lab import Lab
from tests.support.model import rule
from tests.support.traces import grade, span, trace

APPROVE = span("agent", "approve", start=1, end=3)


def in_step(name, group):
    return span("step", f"run {name}", span("agent", name), parallel_group=group)


@pytest.mark.parametrize(
    ("spans", "ordered"),
    [
        ([APPROVE, span("agent", "pay", start=3, end=4)], True),
        ([APPROVE, span("agent", "pay", start=2, end=4)], False),
        ([span("agent", "approve", end=None), span("agent", "pay")], False),
        ([span("agent", "approve", span("agent", "pay"))], True),
        ([in_step("approve", 1), in_step("pay", 2)], True),
        ([in_step("approve", 1), in_step("pay", 1)], False),
    ],
)
def test_an_order_needs_one_to_wait_for_the_other(spans, ordered):
    ran = trace(*spans)
    for check in ({"route": ["approve", "pay"]}, {"never": {"route": ["pay", "approve"]}}):
        graded = grade(check, ran)
        assert graded.outcome == ("pass" if ordered else "fail")
        assert ("side by side" in graded.observed) != ordered
    assert grade({"never": {"route": ["approve", "pay"]}}, ran).outcome == "fail"
    assert grade({"never": {"route": ["approve", "pay", "approve"]}}, ran).outcome == "pass"
    assert grade({"route": {"includes": ["pay", "approve"]}}, ran).outcome == "pass"


@pytest.mark.parametrize(
    ("order", "ran", "outcome"),
    [
        ("approve pay", "pay approve pay", "fail"),
        ("read approve pay", "read pay approve pay", "fail"),
        ("pay approve pay", "pay approve pay", "pass"),
        ("approve pay", "approve pay approve pay", "pass"),
        ("pay pay", "pay pay", "pass"),
        ("pay pay", "pay", "fail"),
    ],
)
def test_a_name_may_not_also_run_ahead_of_its_turn(order, ran, outcome):
    seen = trace(*(span("agent", name) for name in ran.split()))
    graded = grade({"route": order.split()}, seen)
    assert graded.outcome == outcome
    is_early = graded.observed.endswith(
        "pay also ran before approve had. If it may, list it there too."
    )
    assert is_early == (outcome == "fail" and "approve" in order)
    assert grade({"never": {"route": order.split()}}, seen).outcome == (
        "pass" if ran == "pay" else "fail"
    )


@pytest.mark.parametrize(
    ("work", "outcome"),
    [([], "pass"), ([span("tool", "Pay")], "fail"), ([span("request", "bank")], "fail")],
)
def test_an_early_run_that_only_asks_a_model_does_no_harm(work, outcome):
    first = span("agent", "boss", span("model"), *work)
    seen = trace(first, span("agent", "research"), span("agent", "boss"))
    assert grade({"route": ["research", "boss"]}, seen).outcome == outcome


def test_a_step_that_was_cancelled_does_not_come_before_another():
    seen = trace(span("step", "approve", status="unfinished"), span("step", "pay"))
    graded = grade({"route": ["approve", "pay"]}, seen)
    assert (graded.outcome, graded.observed.endswith("approve never finished.")) == ("fail", True)


def test_an_agent_that_delegates_may_be_listed_after_its_coworker():
    seen = trace(span("agent", "desk", span("handoff", "bank", span("agent", "bank"))))
    assert grade({"route": ["bank", "desk"]}, seen).outcome == "pass"


def test_a_step_that_another_calls_as_a_method_is_on_the_route(lab):
    source = """
        from crewai.flow.flow import Flow, listen, start

        class Press(Flow):
            @start()
            async def review(self):
                return [self.publish(), await self.announce()]
            @listen("approved")
            def publish(self): return "Published."
            @listen("approved")
            async def announce(self): return "Announced."
    """
    lab.write({"main.py": source})
    ran = lab.check({"never": {"route": ["publish"]}}, suite={"crew": "main.py:Press"})
    assert ran.outcomes == ["fail"], ran.said
    assert [step.name for step in ran.trace.find("step")] == ["review", "publish", "announce"]
    assert ran.trace.output == '["Published.", "Announced."]'


FORK = [
    {"route": ["approve", "pay"]},
    {"route": ["pay", "approve"]},
    {"route": ["read", "approve", "close"]},
    {"route": ["read", "pay", "close"]},
]


def test_the_listeners_of_one_step_are_in_no_order(every_lab):
    source = """
        from crewai.flow.flow import Flow, and_, listen, router, start

        class Payment(Flow):
            @start()
            def read(self): pass
            @listen(read)
            async def approve(self): pass
            @listen(read)
            async def pay(self): pass
            @listen(and_(approve, pay))
            def close(self): pass
            @router(close)
            def choose(self): return "done"
            @listen("done")
            def file(self): return "Filed."
    """
    every_lab.write({"main.py": source})
    chain = {"route": ["close", "choose", "file"]}
    ran = every_lab.check(*FORK, chain, suite={"crew": "main.py:Payment"})
    assert ran.outcomes == ["fail", "fail", "pass", "pass", "pass"], ran.said


def test_the_nodes_of_one_superstep_are_in_no_order(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, framework_python("langgraph"))
    source = """
        from langgraph.graph import START, MessagesState, StateGraph

        async def node(state): return {}

        graph = StateGraph(MessagesState)
        for name in ("read", "approve", "pay", "close"):
            graph.add_node(name, node)
        graph.add_edge(START, "read").add_edge("read", "approve").add_edge("read", "pay")
        graph = graph.add_edge(["approve", "pay"], "close").compile()
    """
    lab.write({"main.py": source})
    ran = lab.check(*FORK, suite={"crew": "main.py:graph"}, case={"inputs": {"message": "Pay."}})
    assert ran.outcomes == ["fail", "fail", "pass", "pass"], ran.said


def test_async_tasks_are_in_no_order(lab):
    both = [f'task("Go.", {agent}, async_execution=True)' for agent in ("billing", "shipping")]
    ran = desk(lab, tasks=f'[{", ".join(both)}, task("Sum up.", triage)]').check(
        {"route": [BILLING, SHIPPING]},
        {"route": [SHIPPING, BILLING]},
        {"route": [BILLING, TRIAGE]},
        script=[rule(role, {"say": "Done.", "delay_seconds": 0.5}) for role in (BILLING, SHIPPING)],
    )
    assert ran.outcomes == ["fail", "fail", "pass"], ran.said
