import pytest

from evaluator.errors import BadSuite
from evaluator.plan.left_out import left_out
from tests.support.bench import (
    ALONE,
    ANSWER,
    DELEGATED,
    FOUND,
    QUESTION,
    desk_trace,
    handoff,
    judge,
    look_up,
    task,
)
from tests.support.crews import BILLING, CANCEL, LOOK_UP, TRIAGE
from tests.support.traces import span, trace

pytestmark = pytest.mark.slow  # They import DeepEval.

POLITE = {"judge": "The answer is polite"}
JUDGED_METRICS = [
    *("task_completion", "argument_correctness", "answer_relevancy", "contextual_relevancy"),
    *("faithfulness", "pii_leakage", "role_adherence", "toxicity"),
]
CONVERSATION = trace(
    span("turn", "1", task(answer="Which order?"), input="Cancel it.", output="Which order?"),
    span("turn", "2", task(handoff(look_up()), answer="Done."), input="A1092.", output="Done."),
    output="Done.",
)


def about(what, criterion="It is right"):
    return {"judge": {"criteria": criterion, "about": what}}


def test_the_score_is_the_mean_of_the_tasks_and_names_the_worst(bench):
    two = trace(task(name="research", agent=BILLING), task(name="summary"), inputs={"on": "tea"})
    script = [judge({"grade": 2, "say": "It is vague."}, when="Write the summary"), judge(9)]

    heard = bench.grade({"score": 7}, {"score": {"min": 4}}, on=two, script=script)

    strict, lenient = heard.trials[0].checks
    assert (strict.outcome, lenient.outcome, strict.layer) == ("fail", "pass", "score")
    assert 'It scored 5.5. "summary" did worst. It is vague.' in strict.message
    assert [(o.subject, o.agent, o.scores) for o in lenient.judged.opinions] == [
        ("research", BILLING, [9]),
        ("summary", TRIAGE, [2]),
    ]
    assert all("One sentence" in prompt for prompt in heard.prompts)


@pytest.mark.parametrize(
    ("shape", "subjects"),
    [
        ([span("flow", "F", span("step", "go", span("crew", "c", task())))], ["reply"]),
        ([span("flow", "F", span("agent", TRIAGE, handoff(), output="Hi"))], [TRIAGE]),
        ([task(span("tool", "Ask", span("crew", "c", task(name="inner"))))], ["reply", "inner"]),
        ([], ["The answer"]),
    ],
)
def test_every_shape_of_project_gets_a_score(bench, shape, subjects):
    heard = bench.grade({"score": 7}, on=trace(*shape, output="Hi"))
    assert [opinion.subject for opinion in heard.check.judged.opinions] == subjects


def test_each_criterion_gets_its_own_verdict_and_reason(bench):
    script = [judge({"grade": 1, "say": "It has no date."}, when="gives a date")]

    check = bench.grade({"judge": ["It is polite", "It gives a date"]}, script=script).check

    assert [(o.subject, o.outcome) for o in check.judged.opinions] == [
        ("It is polite", "pass"),
        ("It gives a date", "fail"),
    ]
    assert "stock grade" in check.judged.opinions[0].reason
    assert check.message.endswith('It scored 0.1 on "It gives a date". It has no date.')


@pytest.mark.parametrize(("grade", "outcome"), [(10, "fail"), (0, "pass")])
def test_never_reverses_a_criterion(bench, grade, outcome):
    heard = bench.grade({"never": {"judge": "It promises a refund"}}, script=[judge(grade)])
    assert (heard.outcome, heard.check.judged.opinions[0].outcome) == (outcome, outcome)


@pytest.mark.parametrize(
    ("what", "seen", "unseen"),
    [
        ({"tool": "look_up_order_status"}, FOUND, ANSWER),
        ({"agent": BILLING}, FOUND, ANSWER),
        ({"handoff": BILLING}, "Find A1092.", ANSWER),
        ("handoffs", FOUND, ANSWER),
        ({"task": "Write the rep"}, "One sentence", "a second task"),
        ("retrievals", "Refunds take a week", FOUND),
    ],
)
def test_the_judge_sees_the_input_and_the_chosen_spans(bench, what, seen, unseen):
    search = span("retrieval", "knowledge", input="refunds", output="Refunds take a week")
    on = trace(
        task(search, handoff(look_up())), task(name="a second task"), inputs={"message": QUESTION}
    )
    [prompt] = bench.grade(about(what), on=on).prompts
    assert QUESTION in prompt
    assert seen in prompt
    assert unseen not in prompt


@pytest.mark.parametrize(
    "check",
    [
        about("handoffs"),
        about({"tool": LOOK_UP}),
        about({"task": "no such task"}),
        {"never": about({"agent": BILLING})},
        {"metric": "argument_correctness"},
        {"metric": "faithfulness"},
        {"metric": {"name": "toxicity", "about": "retrievals"}},
    ],
)
def test_a_span_that_never_happened_fails_unasked(bench, check):
    heard = bench.grade(check, on=desk_trace(look_up(status="claimed")))
    assert (heard.outcome, heard.requests) == ("fail", [])
    assert "never happened" in heard.check.message


def test_an_invented_call_is_marked_as_one(bench):
    [prompt] = bench.grade(POLITE, on=desk_trace(look_up(status="claimed"))).prompts
    assert "never ran" in prompt


def test_a_conversation_is_judged_with_its_handoffs_or_by_the_turn(bench):
    [whole] = bench.grade(POLITE, on=CONVERSATION).prompts
    [first] = bench.grade(POLITE | {"turn": 1}, on=CONVERSATION).prompts
    [second] = bench.grade(POLITE | {"turn": 2}, on=CONVERSATION).prompts

    assert all(text in whole for text in ("Cancel it.", "Which order?", "handoff_to", FOUND))
    assert "Cancel it." in first
    assert "A1092" not in first
    assert all(text in second for text in ("Cancel it.", "A1092.", FOUND))


@pytest.mark.parametrize("name", JUDGED_METRICS)
def test_each_metric_follows_its_judge_who_always_sees_the_input(bench, name):
    good = bench.grade({"metric": name})
    bad = bench.grade({"metric": name}, script=[judge({"grade": 0, "say": "Because."})])

    assert (good.outcome, bad.outcome) == ("pass", "fail")
    assert bad.check.message.endswith(f"for {name}. It scored 0. Because.")
    assert all(QUESTION in prompt for prompt in good.prompts)


def test_a_metric_holds_for_every_answer_of_a_conversation(bench):
    script = [judge(0, matches=r'(?s)^(?!.*A1092).*Cancel it\."\}')]
    check = bench.grade({"metric": "toxicity"}, on=CONVERSATION, script=script).check
    assert [opinion.outcome for opinion in check.judged.opinions] == ["fail", "pass"]
    assert "toxicity of turn 1" in check.message


def test_faithfulness_is_to_knowledge_and_the_chosen_tools(bench):
    search = span("retrieval", "knowledge", output="Refunds take a week")
    on = desk_trace(search, look_up(), span("tool", CANCEL, output="It is cancelled"))
    said = "".join(
        bench.grade({"metric": {"name": "faithfulness", "sources": LOOK_UP}}, on=on).prompts
    )
    assert "Refunds take a week" in said
    assert FOUND in said
    assert "It is cancelled" not in said


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"tools": ["look_up_order_status"]}, "pass"),
        ({"tools": [LOOK_UP, {"tool": LOOK_UP, "with": {"order_id": "A1092"}}]}, "pass"),
        ({"tools": [LOOK_UP] * 3}, "fail"),
        ({"tools": [{"tool": LOOK_UP, "with": {"order_id": "B7"}}]}, "fail"),
        ({"tools": [CANCEL, LOOK_UP]}, "pass"),
        ({"tools": [CANCEL, LOOK_UP], "ordered": True}, "fail"),
    ],
)
def test_tool_correctness_compares_calls_with_no_model(bench, settings, outcome):
    on = desk_trace(look_up(), look_up(), span("tool", CANCEL, input={}))
    heard = bench.grade({"metric": {"name": "tool_correctness", **settings}}, on=on)
    assert (heard.outcome, heard.requests) == (outcome, [])


@pytest.mark.parametrize(
    ("check", "settings", "calls"),
    [(POLITE, {}, 0), (POLITE, {"grade_failed": True}, 1), (POLITE | {"critical": True}, {}, 1)],
)
def test_no_judge_is_paid_for_a_failed_trial_unless_asked(bench, check, settings, calls):
    heard = bench.grade(check, {"delegates": BILLING}, on=ALONE, **settings)
    assert (heard.outcome, len(heard.requests)) == ("fail", calls)


def test_judged_handoffs_are_left_for_the_night_unless_they_name_smoke(bench):
    expect = [{"score": 7}, POLITE, about("handoffs"), about("handoffs") | {"tiers": "smoke"}]
    plan = bench.plan({"cases": [{"name": "c", "expect": expect}]}, tier="smoke")
    assert [(e.layer, e.tiers) for e in plan.cases[0].expect] == [
        ("score", None),
        ("spans", None),
        ("delegation", ("smoke",)),
    ]


def test_200_gradings_at_once_each_get_their_own_score(bench):
    traces = [desk_trace(look_up(input={"n": f"<{n % 11}>"})) for n in range(200)]
    script = [judge(grade, when=f"<{grade}>") for grade in range(11)]
    expect = POLITE, {"metric": "argument_correctness"}

    heard = bench.grade(*expect, on=traces, script=script, margin=0, concurrency=200)

    scores = [[c.judged.opinions[0].scores[0] for c in trial.checks] for trial in heard.trials]
    assert scores == [[n % 11 / 10, n % 11 >= 5] for n in range(200)]


def test_equal_trials_make_equal_requests(bench):
    first, second = (bench.grade(POLITE, on=DELEGATED).requests for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("check", "advice"),
    [
        ({"score": 70}, "less than or equal to 10"),
        ({"score": 1}, "greater than 1"),
        ({"judge": {"criteria": "x", "min": 0}}, "greater than 0"),
        ({"metric": "relevancy"}, "answer_relevancy"),
        ({"metric": "tool_correctness"}, "needs `tools`"),
        ({"metric": {"name": "toxicity", "role": "x"}}, "`role` is for `role_adherence`"),
        (about({"tool": "a", "agent": "b"}), "or one of `tool`"),
        (about("tools"), "handoffs"),
        ({"never": {"score": 7}}, "write `score` by itself"),
        ({"never": {"judge": ["a", "b"]}}, "one `never` for each"),
    ],
)
def test_a_mistaken_check_is_explained(bench, check, advice):
    with pytest.raises(BadSuite, match=advice):
        bench.plan({"cases": [{"name": "c", "expect": [check]}]})


@pytest.mark.parametrize("check", [POLITE, {"metric": "task_completion"}])
def test_the_judge_sees_the_structured_result(bench, check):
    heard = bench.grade(check, on=desk_trace(result={"refund": "R-77"}))
    assert "R-77" in heard.prompts[0]


def test_an_argument_is_judged_beside_the_earlier_result_that_it_came_from(bench):
    cancel = span("tool", CANCEL, input={"order_id": "B7"}, output="A later result")
    check = {"metric": {"name": "argument_correctness", "about": {"tool": CANCEL}}}

    heard = bench.grade(check, on=desk_trace(look_up(output="Replaced by B7"), cancel))

    assert "Replaced by B7" in heard.prompts[0]
    assert "A later result" not in heard.prompts[0]


def test_what_smoke_leaves_out_is_named(bench):
    weekly = {"score": 7, "tiers": ["weekly"]}
    cases = [
        {"name": "status", "expect": [POLITE, about("handoffs"), weekly]},
        {"name": "haggles", "user": {"goal": "Pay less"}, "expect": [POLITE]},
    ]
    suite = {"conversation": "message", "tiers": {"weekly": {}}, "cases": cases}

    assert list(left_out(bench.plan(suite, tier="smoke"))) == [
        'Left for the night: the case "haggles".',
        "Left for the night: the check on line 10, which expects the handoffs to meet "
        '"It is right".',
        "Left for the weekly tier: the check on line 13, which expects the tasks to score at "
        "least 7 out of 10.",
    ]
    assert list(left_out(bench.plan(suite, tier="weekly"))) == []
