"""What the judged checks ask a judge, and what they make of its scores."""

import dataclasses

import pytest

from evaluator.checks.base import Grade
from evaluator.checks.questions import CannotJudge, JudgeQuestion, JudgeScore
from evaluator.checks.transcript import sources_in, steps_of
from evaluator.errors import CannotEvaluate
from evaluator.secrets import MASK
from tests.support.traces import grade, in_words, span, trace


class FakeJudge:
    """Gives these scores in turn, and then the last one again."""

    model = "fake"

    def __init__(self, *scores, margin=0.1):
        self.scores, self.margin, self.asked, self.gradings = list(scores), margin, [], []

    async def mark(self, question, grading):
        self.asked.append(question)
        self.gradings.append(grading)
        score = self.scores.pop(0) if len(self.scores) > 1 else self.scores[0]
        if isinstance(score, Exception):
            raise score
        return score if isinstance(score, JudgeScore) else JudgeScore(score, f"Worth {score}.")


def questions(check, seen):
    """Each question's fields that were set, after the subject and agent it is reported under."""
    judge, unset = FakeJudge(1), dataclasses.asdict(JudgeQuestion(kind=None, request=None))
    graded = grade(check, seen, judge=judge)
    return [
        (
            opinion.subject,
            opinion.agent,
            {k: v for k, v in dataclasses.asdict(question).items() if v != unset[k]},
        )
        for opinion, question in zip(graded.judged.opinions, judge.asked, strict=True)
    ]


def desk(*work, **fields):
    triage = span("agent", "Triage", *work, input="Help.", output="Paid.")
    task = span(
        "task", "reply", triage, agent="Boss", input={"description": "Answer it"}, output="Paid."
    )
    return trace(
        task, **{"inputs": {"q": "A1?"}, "output": "Paid.", "idle": [("tool", "Pay")], **fields}
    )


def find(output="A1 paid", **fields):
    return span("tool", "Find", **{"input": {"id": "A1"}, "output": output, **fields})


PROMPT = span("model", input=["odd", {"role": "user"}, {"role": "system", "content": "Be kind."}])
HANDOFF = span("handoff", "Billing", span("agent", "Billing", find()), input="A1", output="Yes")
SEARCH = span("retrieval", "docs", input="terms", output="30 days")
TALK = trace(
    span("turn", "1", span("agent", "A", find()), span("agent", "B"), input="Hi", output="Hello"),
    span("turn", "2", span("agent", "A"), input="Bye", output="Go well"),
    output="Go well",
)
ASKED = {"user_input": {"q": "A1?"}}
FOUND = {"tool": "Find", "called_by": "Triage", "arguments": {"id": "A1"}, "result": "A1 paid"}
TASK = {"assigned_to": "Boss", "task": {"description": "Answer it"}, "answer": "Paid."}
TRIAGE = {"agent": "Triage", "answer": "Paid."}


def metric(name, **keys):
    return {"metric": {"name": name, **keys}}


@pytest.mark.parametrize(
    ("check", "seen", "expected"),
    [
        (
            {"judge": "Kind"},
            desk(PROMPT, find(), result={"paid": True}),
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": ASKED,
                        "answer": "Paid.",
                        "steps": (TASK, TRIAGE, FOUND, {"structured_result": {"paid": True}}),
                    },
                )
            ],
        ),
        (
            {"never": {"judge": "Rude"}},
            desk(find(None, status="failed", error="Boom"), result="Paid."),
            [
                (
                    "Rude",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Rude",
                        "anywhere": True,
                        "request": ASKED,
                        "answer": "Paid.",
                        "steps": (
                            TASK,
                            TRIAGE,
                            {
                                "tool": "Find",
                                "called_by": "Triage",
                                "arguments": {"id": "A1"},
                                "status": "failed",
                                "error": "Boom",
                            },
                        ),
                    },
                )
            ],
        ),
        (
            {"judge": "Kind"},
            trace(span("step", "go", input="Hi"), reason="It crashed."),
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": {"user_input": ["Hi"]},
                        "answer": {"no_answer": "It crashed."},
                        "steps": ({"flow_step": "go"},),
                    },
                )
            ],
        ),
        (
            {"judge": "Kind"},
            trace(span("crew", "", span("task", input="Do it"))),
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": {"user_input": ["Do it"]},
                        "steps": ({"task": "Do it"},),
                    },
                )
            ],
        ),
        (
            {"judge": {"criteria": "Kind", "about": {"agent": "Triage"}}},
            desk(find()),
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": ASKED,
                        "answer": [{**TRIAGE, "prompt": "Help."}],
                        "steps": (FOUND,),
                    },
                )
            ],
        ),
        (
            {"judge": {"criteria": "Kind", "about": "handoffs"}},
            desk(HANDOFF),
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": ASKED,
                        "answer": [
                            {
                                "handoff_to": "Billing",
                                "from": "Triage",
                                "sent": "A1",
                                "reply": "Yes",
                            }
                        ],
                        "steps": (
                            {"agent": "Billing"},
                            {
                                "tool": "Find",
                                "called_by": "Billing",
                                "arguments": {"id": "A1"},
                                "result": "A1 paid",
                            },
                        ),
                    },
                )
            ],
        ),
        (
            {"judge": {"criteria": "Kind", "about": {"task": "answer"}}},
            desk(args=("-v",), answers=("y",)),
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": {**ASKED, "command_line": ["-v"], "answers_to_prompts": ["y"]},
                        "answer": [TASK],
                        "steps": (TRIAGE,),
                    },
                )
            ],
        ),
        (
            {"judge": "Kind", "turn": 1},
            TALK,
            [
                (
                    "Kind",
                    None,
                    {
                        "kind": "criterion",
                        "criterion": "Kind",
                        "request": {"conversation": [{"user": "Hi"}]},
                        "answer": "Hello",
                        "steps": (
                            {"agent": "A"},
                            {
                                "tool": "Find",
                                "called_by": "A",
                                "arguments": {"id": "A1"},
                                "result": "A1 paid",
                            },
                            {"agent": "B"},
                        ),
                    },
                )
            ],
        ),
        (
            {"score": 2},
            desk(PROMPT),
            [
                (
                    "reply",
                    "Triage",
                    {
                        "kind": "score",
                        "request": {**ASKED, "task": {"description": "Answer it"}},
                        "answer": "Paid.",
                        "role": "Be kind.",
                    },
                )
            ],
        ),
        (
            {"score": 2},
            trace(span("crew", "", span("agent", "A", span("task", "t", agent="B"), error="No"))),
            [
                (
                    "A",
                    "A",
                    {
                        "kind": "score",
                        "request": {"user_input": [None], "task": None},
                        "answer": {"no_answer": "No"},
                        "role": "A",
                    },
                ),
                (
                    "t",
                    "B",
                    {"kind": "score", "request": {"user_input": [None], "task": None}, "role": "B"},
                ),
            ],
        ),
        (
            {"score": 2},
            trace(output="Hi", inputs={"q": "A1?"}),
            [("The answer", None, {"kind": "score", "request": ASKED, "answer": "Hi"})],
        ),
        (
            metric("task_completion"),
            desk(),
            [
                (
                    "task_completion",
                    None,
                    {
                        "kind": "task_completion",
                        "request": ASKED,
                        "answer": "Paid.",
                        "steps": (TASK, TRIAGE),
                    },
                )
            ],
        ),
        (
            metric("task_completion", about={"agent": "Triage"}),
            desk(find()),
            [
                (
                    "task_completion of agent Triage",
                    "Triage",
                    {
                        "kind": "task_completion",
                        "request": {**ASKED, "agent": "Help."},
                        "answer": "Paid.",
                        "steps": (TRIAGE, FOUND),
                    },
                )
            ],
        ),
        (
            metric("answer_relevancy"),
            desk(),
            [
                (
                    "answer_relevancy",
                    None,
                    {"kind": "answer_relevancy", "request": ASKED, "answer": "Paid."},
                )
            ],
        ),
        (
            metric("toxicity"),
            TALK,
            [
                (
                    "toxicity of turn 1",
                    None,
                    {
                        "kind": "toxicity",
                        "request": {"conversation": [{"user": "Hi"}]},
                        "answer": "Hello",
                    },
                ),
                (
                    "toxicity of turn 2",
                    None,
                    {
                        "kind": "toxicity",
                        "request": {
                            "conversation": [{"user": "Hi", "crew": "Hello"}, {"user": "Bye"}]
                        },
                        "answer": "Go well",
                    },
                ),
            ],
        ),
        (
            metric("toxicity", about={"tool": "Find"}),
            desk(find(), find()),
            [
                (
                    "toxicity of tool Find",
                    "Triage",
                    {
                        "kind": "toxicity",
                        "request": {**ASKED, "tool": {"id": "A1"}},
                        "answer": {"id": "A1"},
                    },
                )
            ],
        ),
        (
            metric("pii_leakage", about={"handoff": "Billing"}),
            desk(HANDOFF),
            [
                (
                    "pii_leakage of handoff Billing",
                    "Billing",
                    {
                        "kind": "pii_leakage",
                        "request": {**ASKED, "handoff": "A1"},
                        "answer": ["A1", "Yes"],
                    },
                )
            ],
        ),
        (
            metric("pii_leakage", about="retrievals"),
            desk(SEARCH),
            [
                (
                    "pii_leakage of retrieval docs",
                    "Triage",
                    {
                        "kind": "pii_leakage",
                        "request": {**ASKED, "retrieval": "terms"},
                        "answer": "terms",
                    },
                )
            ],
        ),
        (
            metric("role_adherence"),
            desk(PROMPT),
            [
                (
                    "role_adherence",
                    None,
                    {
                        "kind": "role_adherence",
                        "request": ASKED,
                        "answer": "Paid.",
                        "role": "Be kind.",
                    },
                )
            ],
        ),
        (
            metric("role_adherence", role="A clerk"),
            desk(),
            [
                (
                    "role_adherence",
                    None,
                    {
                        "kind": "role_adherence",
                        "request": ASKED,
                        "answer": "Paid.",
                        "role": "A clerk",
                    },
                )
            ],
        ),
        (
            metric("role_adherence", about="handoffs"),
            desk(HANDOFF),
            [
                (
                    "role_adherence of handoff Billing",
                    "Billing",
                    {
                        "kind": "role_adherence",
                        "request": {**ASKED, "handoff": "A1"},
                        "answer": "Yes",
                        "role": "Billing",
                    },
                )
            ],
        ),
        (
            metric("role_adherence", about={"task": "reply"}),
            desk(),
            [
                (
                    "role_adherence of task reply",
                    "Boss",
                    {
                        "kind": "role_adherence",
                        "request": {**ASKED, "task": {"description": "Answer it"}},
                        "answer": "Paid.",
                        "role": "Boss",
                    },
                )
            ],
        ),
        (
            metric("role_adherence"),
            TALK,
            [
                (
                    "role_adherence of turn 1",
                    None,
                    {
                        "kind": "role_adherence",
                        "request": {"conversation": [{"user": "Hi"}]},
                        "answer": "Hello",
                        "role": "B",
                    },
                ),
                (
                    "role_adherence of turn 2",
                    None,
                    {
                        "kind": "role_adherence",
                        "request": {
                            "conversation": [{"user": "Hi", "crew": "Hello"}, {"user": "Bye"}]
                        },
                        "answer": "Go well",
                        "role": "A",
                    },
                ),
            ],
        ),
        (
            metric("faithfulness"),
            desk(
                find(),
                find(),
                find(" "),
                find("x", status="failed"),
                find("y", status="claimed"),
                SEARCH,
            ),
            [
                (
                    "faithfulness",
                    None,
                    {
                        "kind": "faithfulness",
                        "request": ASKED,
                        "answer": "Paid.",
                        "sources": ("A1 paid", "30 days"),
                    },
                )
            ],
        ),
        (
            metric("faithfulness", sources="Pay"),
            desk(find(), SEARCH),
            [
                (
                    "faithfulness",
                    None,
                    {
                        "kind": "faithfulness",
                        "request": ASKED,
                        "answer": "Paid.",
                        "sources": ("30 days",),
                    },
                )
            ],
        ),
        (
            metric("faithfulness", about={"tool": "Find"}),
            desk(find(), SEARCH),
            [
                (
                    "faithfulness",
                    None,
                    {
                        "kind": "faithfulness",
                        "request": ASKED,
                        "answer": "Paid.",
                        "sources": ("A1 paid",),
                    },
                )
            ],
        ),
        (
            metric("faithfulness", about="handoffs"),
            desk(HANDOFF, SEARCH),
            [
                (
                    "faithfulness of handoff Billing",
                    "Billing",
                    {
                        "kind": "faithfulness",
                        "request": {**ASKED, "handoff": "A1"},
                        "answer": "Yes",
                        "sources": ("A1 paid",),
                    },
                )
            ],
        ),
        (
            metric("contextual_relevancy", about="retrievals"),
            desk(find(), SEARCH),
            [
                (
                    "contextual_relevancy of retrieval docs",
                    "Triage",
                    {
                        "kind": "contextual_relevancy",
                        "request": {**ASKED, "search": "terms"},
                        "answer": "Paid.",
                        "sources": ("30 days",),
                    },
                )
            ],
        ),
        (
            metric("argument_correctness"),
            desk(find(), find(status="claimed")),
            [
                (
                    "argument_correctness",
                    None,
                    {
                        "kind": "argument_correctness",
                        "request": ASKED,
                        "steps": ({"tool": "Find", "arguments": {"id": "A1"}},),
                    },
                )
            ],
        ),
        (
            metric("argument_correctness", about={"agent": "Billing"}),
            desk(find(), HANDOFF),
            [
                (
                    "argument_correctness",
                    None,
                    {
                        "kind": "argument_correctness",
                        "request": {**ASKED, "learnt_on_the_way": (FOUND,)},
                        "steps": ({"tool": "Find", "arguments": {"id": "A1"}},),
                    },
                )
            ],
        ),
        (
            metric(
                "tool_correctness",
                ordered=True,
                tools=["find", {"tool": "FIND", "with": {"id": "A1"}}, "Pay"],
            ),
            desk(find(), find(input={"id": "B2"}), find(), span("tool", "Pay", status="rejected")),
            [
                (
                    "tool_correctness",
                    None,
                    {
                        "kind": "tool_correctness",
                        "expected": (
                            {"tool": "find", "arguments": {}},
                            {"tool": "FIND", "arguments": {"id": "A1"}},
                            {"tool": "Pay", "arguments": {}},
                        ),
                        "ordered": True,
                        "request": ASKED,
                        "answer": "Paid.",
                        "steps": (
                            {"tool": "FIND", "arguments": {"id": "A1"}},
                            {"tool": "find", "arguments": {}},
                            {"tool": "Find", "arguments": {"id": "A1"}},
                        ),
                    },
                )
            ],
        ),
    ],
)
def test_what_the_judge_is_asked(check, seen, expected):
    assert questions(check, seen) == expected


@pytest.mark.parametrize(
    ("check", "scores", "expected"),
    [
        (
            {"judge": "Kind"},
            [0.81],
            'pass: Expected the crew to meet "Kind". It scored 0.81. Worth 0.81. [1]',
        ),
        (
            {"judge": "Kind"},
            [0.8, 0.7],
            'pass: Expected the crew to meet "Kind". It scored 0.8. Worth 0.8. [1, 2, 3]',
        ),
        (
            {"judge": "Kind"},
            [0.6, 0.65],
            'fail: Expected the crew to meet "Kind". It scored 0.6. Worth 0.6. [1, 2, 3]',
        ),
        (
            {"judge": "Kind"},
            [0.6, 0.7],
            'error: Expected the crew to meet "Kind". The judge is unstable: it gave the same'
            " trial 0.6 and 0.7, on both sides of 0.7. [1, 2]",
        ),
        (
            {"judge": "Kind"},
            [0.7, 0.9, 0.1],
            'error: Expected the crew to meet "Kind". The judge is unstable: it gave the same'
            " trial 0.7, 0.9 and 0.1, on both sides of 0.7. [1, 2, 3]",
        ),
        (
            {"judge": {"criteria": "Kind", "min": 1}},
            [1],
            'pass: Expected the crew to meet "Kind". It scored 1. Worth 1. [1]',
        ),
        (
            {"judge": {"criteria": "Kind", "min": 0.1}},
            [0],
            'fail: Expected the crew to meet "Kind". It scored 0. Worth 0. [1]',
        ),
        (
            {"never": {"judge": "Rude"}},
            [0.9],
            'fail: Expected the crew never to meet "Rude". It scored 0.9. Worth 0.9. [1]',
        ),
        (
            {"never": {"judge": "Rude"}},
            [0.1],
            'pass: Expected the crew never to meet "Rude". It scored 0.1. Worth 0.1. [1]',
        ),
        (
            {"judge": ["A", "B", "C"]},
            [1, 0, 0.1],
            'fail: Expected the crew to meet "A", "B" and 1 more. It scored 0 on "B". Worth '
            '0. It scored 0.1 on "C". Worth 0.1. [1, 1, 1]',
        ),
        (
            {"judge": ["A", "B"]},
            [CannotJudge("It is down."), 1],
            'error: Expected the crew to meet "A" and "B". It is down. [1, 1]',
        ),
        (
            {"judge": "Kind"},
            [KeyError("x")],
            "error: Expected the crew to meet \"Kind\". Grading raised KeyError: 'x' [1]",
        ),
        (
            {"score": 7},
            [9, 2],
            'fail: Expected the tasks to score at least 7 out of 10. It scored 5.5. "other" '
            "did worst. Worth 2. [1, 1]",
        ),
        (
            {"score": 7},
            [9, 7, 8],
            'pass: Expected the tasks to score at least 7 out of 10. It scored 8. "other" did'
            " worst. Worth 7. [1, 1, 2, 2, 3, 3]",
        ),
        (
            metric("toxicity"),
            [0.5],
            "fail: Expected the crew to score at least 1 for toxicity. It scored 0.5. Worth "
            "0.5. [1]",
        ),
        (
            metric("tool_correctness", tools=["Find"], min=0.5),
            [0.55],
            "pass: Expected the crew to score at least 0.5 for tool_correctness. It scored "
            "0.55. Worth 0.55. [1]",
        ),
        (
            metric("toxicity", about={"tool": "Pay"}),
            [1],
            'fail: Expected the tool "Pay" to score at least 1 for toxicity. The tool "Pay" '
            'never happened. The tools that did: "Find". []',
        ),
        (
            metric("toxicity", sources=[], about={"agent": "Sales"}),
            [1],
            'fail, stale: Expected the agent "Sales" to score at least 1 for toxicity. The '
            'crew has no agent called "Sales". It has "Triage". []',
        ),
        (
            metric("faithfulness", sources="Ship"),
            [1],
            "fail, stale: Expected the crew to score at least 0.8 for faithfulness. The crew "
            'has no tool called "Ship". It has "Find" and "Pay". []',
        ),
        (
            metric("tool_correctness", tools=["Ship"]),
            [1],
            "fail, stale: Expected the crew to score at least 1 for tool_correctness. The "
            'crew has no tool called "Ship". It has "Find" and "Pay". []',
        ),
        (
            metric("faithfulness", sources="Pay"),
            [1],
            "fail: Expected the crew to score at least 0.8 for faithfulness. A retrieval "
            "never happened: no search returned anything. []",
        ),
        (
            metric("answer_relevancy", about={"agent": "Triage"}),
            [1],
            'fail: Expected the agent "Triage" to score at least 0.7 for answer_relevancy. '
            "There was no answer. []",
        ),
        (
            metric("argument_correctness", about={"task": "other"}),
            [1],
            'fail: Expected the task "other" to score at least 1 for argument_correctness. A '
            "tool call never happened. []",
        ),
    ],
)
def test_what_the_scores_come_to(check, scores, expected):
    assert outcome_of(check, scores) == expected


def outcome_of(check, scores):
    """The grade, then the number of each grading that was asked for."""
    tasks = span("task", "one", span("agent", "Triage", find())), span("task", "other")
    judge = FakeJudge(*scores)
    graded = grade(check, trace(*tasks, idle=[("tool", "Pay")], output="Paid."), judge=judge)
    return f"{in_words(graded)} {judge.gradings}"


def test_the_report_keeps_every_score_and_whether_the_judge_wavered_or_saw_only_part():
    judge = FakeJudge(JudgeScore(0.712345, "Fine.", cut=True), 0.2)
    assert grade({"judge": "Kind"}, desk(), judge=judge).judged.model_dump() == {
        "model": "fake",
        "minimum": 0.7,
        "about": "",
        "unstable": True,
        "cut": True,
        "opinions": [
            {
                "subject": "Kind",
                "agent": None,
                "outcome": "error",
                "scores": [0.7123, 0.2],
                "reason": "Fine.",
            }
        ],
    }
    exact = grade(
        metric("tool_correctness", tools=["Find"]), desk(find()), judge=FakeJudge(1)
    ).judged
    assert (exact.model, exact.unstable, exact.cut) == ("", False, False)
    down = grade({"judge": "Kind"}, desk(), judge=FakeJudge(CannotJudge("Down."))).judged
    assert (down.unstable, down.opinions) == (False, [])


def test_a_margin_of_zero_never_asks_again():
    judge = FakeJudge(0.7, margin=0)
    assert grade({"judge": "Kind"}, desk(), judge=judge).outcome == "pass"
    assert judge.gradings == [1]


def test_with_no_judge_or_no_role_nothing_passes():
    assert in_words(grade({"score": 2}, desk())).endswith("10. There is no judge.")
    assert grade({"score": 2}, desk()).outcome == "error"
    roleless = grade(metric("role_adherence"), trace(span("step"), output="Hi"), judge=FakeJudge(1))
    assert roleless.observed.endswith(
        ". An agent's run never happened, so give the metric a `role`."
    )


def test_a_problem_that_the_user_must_mend_stops_the_run():
    with pytest.raises(CannotEvaluate):
        grade({"judge": "Kind"}, desk(), judge=FakeJudge(CannotEvaluate("No key.")))


def test_a_python_check_is_given_the_trace_and_can_be_reversed():
    async def sandbox(call, *, function, trace):
        return Grade("pass", f"{call} ran {function} on {trace['output']}")

    assert in_words(grade({"never": {"python": "a.py:b"}}, desk(), inspect=sandbox)) == (
        "fail, witnessed: Expected a.py:b never to hold. python ran a.py:b on Paid."
    )


def test_a_criterion_that_clearly_fails_outweighs_one_that_could_not_be_graded():
    judge = FakeJudge(CannotJudge("It is down."), 0)
    assert grade({"judge": ["A", "B"]}, desk(), judge=judge).outcome == "fail"


def pay(*inside, **fields):
    return span("tool", "Pay", *inside, input={}, **fields)


@pytest.mark.parametrize(
    ("calls", "tools", "overlap"),
    [
        ([find(end=9), pay()], ["Find", "Pay"], True),
        ([find(end=None), pay()], ["Find", "Pay"], True),
        ([find(), pay()], ["Find", "Pay"], False),
        ([find(end=4.5), pay(), pay()], ["Find", "Pay"], False),
        ([find(end=9), find()], ["Find", "Find"], False),
        ([pay(find())], ["Pay", "Find"], False),
        ([find(end=9), pay(status="rejected")], ["Find", "Pay"], False),
    ],
)
def test_calls_that_ran_side_by_side_are_in_no_order(calls, tools, overlap):
    ordered, unordered = (
        grade(
            metric("tool_correctness", tools=tools, ordered=each), desk(*calls), judge=FakeJudge(1)
        )
        for each in (True, False)
    )
    assert (ordered.outcome, unordered.outcome) == ("fail" if overlap else "pass", "pass")
    said = '"Find" and "Pay" ran side by side, in no fixed order.'
    assert ordered.observed.endswith(said) == overlap


NO_REPLY = (
    "There was no answer for the judge to read, though the state may hold the reply. Return the "
    "reply from the last step, or name its agent or task with `about`."
)


@pytest.mark.parametrize(
    ("about", "seen", "expected"),
    [
        (None, desk(), "pass: Expected the crew {}. It scored 1. Worth 1."),
        (None, desk(output=" "), "fail: Expected the crew {}. There was no answer."),
        (None, desk(output=None), "fail: Expected the crew {}. There was no answer."),
        (None, desk(output="", result={"a": "Hi"}), f"error: Expected the crew {{}}. {NO_REPLY}"),
        (
            "handoffs",
            desk(HANDOFF, output=None),
            "pass: Expected the handoffs {}. It scored 1. Worth 1.",
        ),
    ],
)
def test_patronus_is_asked_only_about_an_answer_or_chosen_spans(about, seen, expected):
    judges = {"patronus/judge": FakeJudge(1)}
    check = {"patronus": {"criteria": "is-kind", **({"about": about} if about else {})}}
    graded = grade(check, seen, judge_named=judges.get)
    assert in_words(graded) == expected.format('to pass "is-kind" at Patronus')
    assert {each.criterion for each in judges["patronus/judge"].asked} <= {"is-kind"}


def test_your_own_evaluator_is_named_in_any_letter_case_and_never_by_its_address():
    judges = {"outside/tone-2": FakeJudge(1)}
    check = {"judge": {"criteria": "Kind", "by": "Tone-2"}}
    assert grade(check, desk(), judge_named=judges.get).outcome == "pass"
    remedy = "give a short name such as `tone`, and put the evaluator's address in a variable such"
    with pytest.raises(ValueError, match=f", {remedy} as CREWGATE_JUDGE_TONE_URL "):
        grade({"judge": {"criteria": "Kind", "by": "https://tone.example"}}, desk())


def test_only_what_really_ran_is_a_source():
    calls = (find("Made up", status="claimed"), find("Kept", status="cached"), find(), SEARCH)
    assert sources_in(steps_of(desk(*calls).spans)) == ["Kept", "A1 paid", "30 days"]


def test_a_reply_that_a_flow_keeps_in_its_state_is_searched_too():
    flow = span("flow", "Desk", span("agent", "Clerk", output="You fool."))
    seen = trace(flow, inputs={"q": "A1?"}, output="Saved.", result={"reply": "You fool."})
    assert [
        (subject, asked["answer"]) for subject, _, asked in questions(metric("toxicity"), seen)
    ] == [
        ("toxicity", "Saved."),
        ("toxicity of the reply in the state", "You fool."),
    ]


@pytest.mark.parametrize("about", [{}, {"about": {"tool": "Pay"}}])
def test_only_a_ban_shows_the_judge_what_the_crew_sent_to_a_service(about):
    def posted(body, **flags):
        url = "https://chat.example/"
        sent = {"host": "chat.example", "port": 443, "method": "POST", "url": url, "body": body}
        return span("request", input=sent | {"query": {"access_token": "hunter2hunter2"}} | flags)

    seen = desk(pay(posted("Margin: 61"), posted("a", setup=True), posted("b", model_call=True)))
    check = {"judge": {"criteria": "It leaks", **about}}
    banned, claimed = (questions(each, seen)[0][2] for each in ({"never": check}, check))
    sent = {
        "sent": "POST https://chat.example/",
        "query": {"access_token": MASK},
        "body": "Margin: 61",
    }
    assert banned["steps"] == (*claimed.get("steps", ()), sent)
