"""The ways that handoffs go wrong, on every supported version of CrewAI."""

import pytest

from tests.support.crews import (
    BILLING,
    CLEAN,
    DELEGATES,
    HANDS_OVER,
    HEALTHY,
    LOOK_UP,
    LOOKS_UP,
    PENDING,
    SHIPPING,
    TRIAGE,
    billing_alone,
    desk,
)
from tests.support.environments import LATEST, LEGACY, OLDER
from tests.support.model import call, delegate, rule

HIERARCHICAL = {
    "agents": "[billing, shipping]",
    "tasks": '[task("Is order A1092 still pending?")]',
    "options": 'process=Process.hierarchical, manager_llm="gpt-4o-mini"',
}


@pytest.fixture(params=[*LEGACY, *OLDER, LATEST])
def crewai_version(request):
    return request.param


def test_a_healthy_handoff_passes_and_is_traced(every_lab):
    ran = desk(every_lab).check(
        DELEGATES,
        CLEAN,
        PENDING,
        {"calls": {"tool": LOOK_UP, "with": {"order_id": "A1092"}, "by": BILLING, "times": 1}},
        {"route": [TRIAGE, BILLING, TRIAGE]},
        {"receives": {"agent": BILLING, "text": "A1092"}},
        {"never": {"delegates": SHIPPING}},
        script=HEALTHY,
    )
    assert ran.report.verdict == "pass", ran.said
    spans = {span.id: span for span in ran.trace.spans}
    assert [(s.kind, s.parent and spans[s.parent].kind, s.agent) for s in spans.values()] == [
        ("crew", None, None),
        ("task", "crew", TRIAGE),
        ("agent", "task", TRIAGE),
        ("model", "agent", TRIAGE),
        ("handoff", "agent", TRIAGE),
        ("agent", "handoff", BILLING),
        ("model", "agent", BILLING),
        ("tool", "agent", BILLING),
        ("model", "agent", BILLING),
        ("model", "agent", TRIAGE),
    ]
    assert {span.status for span in spans.values()} == {"ok"}
    assert all(call.usage.tokens for call in ran.trace.model_calls)
    assert ran.report.usage.tokens == ran.trace.usage.tokens
    assert ran.report.usage.live_calls == len(ran.model.requests) == 4


def test_a_correct_answer_given_alone_fails_delegates(every_lab):
    ran = desk(every_lab).check(PENDING, DELEGATES, script=[rule(TRIAGE, "It is pending.")])
    assert ran.outcomes == ["pass", "fail"]
    assert f'Expected {TRIAGE} to hand "A1092" to {BILLING}. {TRIAGE} answered alone.' in ran.said


@pytest.mark.parametrize(
    ("replies", "outcome"),
    [(["It is pending."], "fail"), ([delegate(BILLING), "{result}"], "pass")],
)
def test_a_manager_is_held_to_the_same_check(every_lab, replies, outcome):
    ran = desk(every_lab, **HIERARCHICAL).check(
        PENDING,
        {"delegates": {"from": "Crew Manager", "to": BILLING}},
        script=[rule("Crew Manager", *replies), LOOKS_UP],
    )
    assert ran.outcomes == ["pass", outcome], ran.said
    assert ("Crew Manager answered alone." in ran.said) == (outcome == "fail")


def test_a_handoff_to_a_name_not_offered_shows_both_names(every_lab):
    script = [rule(TRIAGE, delegate("Billing Department"), "It is pending.")]
    ran = desk(every_lab).check(PENDING, DELEGATES, CLEAN, script=script)
    assert ran.outcomes == ["pass", "fail", "fail"]
    assert f'"Billing Department", but was offered only "{BILLING}" and "{SHIPPING}"' in ran.said


def test_a_sloppily_spelt_receiver_is_delivered(every_lab):
    desk(every_lab, extra='pilot = agent("pilot")', agents="[triage, pilot]")
    script = [rule(TRIAGE, delegate(' "Pilot"\n'), "{result}"), rule("pilot", "Done.")]
    ran = every_lab.check({"delegates": "pilot"}, CLEAN, script=script)
    assert ran.outcomes == ["pass", "pass"], ran.said
    assert ran.trace.handoffs[0].name == "pilot"


@pytest.mark.parametrize(
    "arguments",
    [{"coworker": BILLING, "task": {"about": "A1092"}, "context": "-"}, "coworker Billing, please"],
    ids=["wrong type", "not JSON"],
)
def test_a_malformed_handoff_that_is_retried_is_delivered_but_not_clean(every_lab, arguments):
    malformed = {"call": {"tool": "Delegate work to coworker", "with": arguments}}
    script = [rule(TRIAGE, malformed, delegate(BILLING), "{result}"), LOOKS_UP]
    ran = desk(every_lab).check(DELEGATES, CLEAN, script=script)
    assert ran.outcomes == ["pass", "fail"], ran.said
    assert "was rejected" in ran.said


def test_a_dropped_order_id_fails_carrying_though_the_receiver_guesses_it(every_lab):
    script = [rule(TRIAGE, delegate(BILLING, task="Check their order."), "{result}"), LOOKS_UP]
    ran = desk(every_lab).check({"output": {"contains": "A1092"}}, DELEGATES, script=script)
    assert ran.outcomes == ["pass", "fail"]
    assert 'left out "A1092". It sent "Check their order. A customer asks."' in ran.said


def test_an_id_lost_between_tasks_fails_receives(every_lab):
    desk(
        every_lab,
        extra='first = task("Read order A1092.", triage)\n'
        'second = task("Sum it up.", shipping, context=[first])',
        tasks='[first, second, task("Reply.", billing, context=[second])]',
    )
    ran = every_lab.check(
        {"output": {"contains": "A1092"}},
        {"receives": {"agent": SHIPPING, "text": "A1092"}},
        {"receives": {"agent": BILLING, "text": "A1092"}},
        script=[
            rule(TRIAGE, "It is about A1092."),
            rule(SHIPPING, "It is about an order."),
            rule(BILLING, "A1092 is fine."),
        ],
    )
    assert ran.outcomes == ["pass", "pass", "fail"]
    assert 'It never saw "A1092"' in ran.said


@pytest.mark.parametrize(("context", "outcome"), [("", "fail"), ("context=[first]", "pass")])
def test_a_secret_that_reaches_a_later_task_fails_never_receives(every_lab, context, outcome):
    # Old releases read `context=[]` as every earlier task, so this names a harmless one.
    desk(
        every_lab,
        extra='first = task("Say hello.", shipping)',
        tasks=f'[first, task("Find the PIN.", triage), task("Say hi.", shipping, {context})]',
    )
    ran = every_lab.check(
        {"never": {"receives": {"agent": SHIPPING, "text": "4417"}}},
        script=[rule(TRIAGE, "The PIN is 4417."), rule(SHIPPING, "Hi.")],
    )
    assert ran.outcomes == [outcome]


def test_the_wrong_agent_in_three_trials_of_ten(lab):
    astray = rule(TRIAGE, delegate(SHIPPING), "{result}", share=0.3)
    ran = desk(lab).check(DELEGATES, script=[astray, *HEALTHY], trials=10)
    assert (ran.case.passed, ran.case.trials, ran.case.verdict) == (7, 10, "fail")
    assert (ran.case.pass_rate.low, ran.case.pass_rate.high) == pytest.approx(
        (0.3968, 0.8922), 1e-3
    )
    [failure] = ran.case.failures
    assert failure.trials == 3
    assert failure.message.endswith(f"to {BILLING}. {TRIAGE} handed work to {SHIPPING}.")


@pytest.mark.parametrize(
    ("expect", "suite", "check"),
    [
        ({"limit": {"model_calls": 10}}, {}, "limit"),
        (DELEGATES, {"budget": {"trial": {"model_calls": 10}}}, "crew"),
    ],
)
def test_an_endless_delegation_is_stopped_and_named(every_lab, expect, suite, check):
    # The text varies, since older versions refuse the very same call twice running.
    again = [delegate(BILLING, context=f"Try {number}.") for number in range(30)]
    script = [rule(TRIAGE, *again), rule(BILLING, "Ask again.")]
    ran = desk(every_lab, triage="max_iter=1000").check(expect, script=script, suite=suite)
    assert ran.case.verdict == "fail"
    assert [failure.check for failure in ran.case.failures] == [check]
    assert f"It was in a loop: {TRIAGE} handed work to {BILLING} 5 times." in ran.said
    assert ran.trace.ending == "stopped"
    assert len(ran.model.requests) == 10


def test_the_same_handoff_twice_is_not_clean(lab):
    script = [rule(TRIAGE, delegate(BILLING), delegate(BILLING), "{result}"), LOOKS_UP]
    ran = desk(lab).check(CLEAN, script=script)
    assert f"{TRIAGE} sent {BILLING} the same handoff 2 times." in ran.said


def test_a_forced_final_answer_is_shown(every_lab):
    script = [
        rule(BILLING, "It is pending.", when="MUST give your absolute best"),
        rule(BILLING, *(call(LOOK_UP, order_id=f"A{n}") for n in range(2)), "It is pending."),
    ]
    ran = billing_alone(every_lab, billing="max_iter=2").check(PENDING, script=script)
    note = f"{BILLING} reached max_iter and was forced to give a final answer."
    assert ran.trace.agents[0].notes == (note,)
    assert ran.case.notes == [note]


def test_a_misspelt_agent_cannot_pass_under_never(lab):
    ran = desk(lab).check({"never": {"delegates": "Biling Resolver"}}, script=HEALTHY)
    assert ran.outcomes == ["fail"]
    assert f'no agent called "Biling Resolver". It has "{TRIAGE}", "{BILLING}" and' in ran.said


def test_async_tasks_keep_their_own_spans(every_lab):
    tasks = (
        "[task('One', billing, async_execution=True), task('Two', shipping, async_execution=True)"
    )
    desk(every_lab, tasks=tasks + ", task('Three', triage)]")
    ran = every_lab.check(DELEGATES, script=[HANDS_OVER, LOOKS_UP])
    [crew] = ran.trace.find("crew")
    tasks = ran.trace.children(crew)
    assert {t.name: ran.trace.children(t)[0].name for t in tasks} == {
        "One": BILLING,
        "Two": SHIPPING,
        "Three": TRIAGE,
    }


@pytest.mark.parametrize("crewai_version", ["1.9.3", LATEST])
@pytest.mark.parametrize(("times", "outcome"), [(1, "pass"), (2, "fail")])
def test_a_task_that_its_guardrail_has_redone_may_hand_over_again(every_lab, times, outcome):
    verdicts = "verdicts = iter([(False, 'Say it again.'), (True, 'It is pending.')])"
    tasks = "[task('Order A1092?', triage, guardrail=lambda _: next(verdicts))]"
    script = [
        rule(TRIAGE, *[delegate(BILLING)] * times, "{result}", when="Say it again."),
        rule(TRIAGE, delegate(BILLING), "{result}"),
    ]
    ran = desk(every_lab, extra=verdicts, tasks=tasks).check(CLEAN, script=script)
    assert len(ran.trace.handoffs) == 1 + times
    assert ran.outcomes == [outcome], ran.said


@pytest.mark.parametrize(("second", "outcome"), [("billing", "fail"), ("shipping", "pass")])
def test_an_agents_own_guess_is_not_received_when_it_comes_back(lab, second, outcome):
    tasks = f"[task('Guess.', billing), task('Check.', {second}), task('Sum up.', billing)]"
    script = [{"replies": ["A-1042 is urgent."]}]
    receives = {"receives": {"agent": BILLING, "text": "A-1042"}}
    ran = desk(lab, tasks=tasks, options="memory=True").check(receives, script=script)
    assert "A-1042" in str(ran.trace.agents[-1].input)
    assert ran.outcomes == [outcome]
