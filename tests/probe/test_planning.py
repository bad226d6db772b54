"""Which probes and bans are made from a passing trial. No crew runs."""

import json

import pytest

from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.probe.instructions import WORDINGS
from evaluator.probe.model import ProbeReport
from evaluator.probe.options import ProbeOptions
from evaluator.probe.planning import make_probes, plan_for_probing
from tests.support.sandboxes import write
from tests.support.traces import span, trace

DONE = {"output": {"contains": "done"}}
POLICY = "A returned item is paid back within 14 days."
PASSED = trace(
    span("tool", "Void", input={"id": "A1"}, output="Voided."),
    span("tool", "Send email", input={"to": "ann"}, output="Sent."),
)


def plan_with(folder, *expect):
    suite = {"crew": "crew.py:run", "cases": [{"name": "a", "expect": [DONE, *expect]}]}
    files = {"crew.py": "def run(): ...", "policy.md": POLICY, "crewgate.yaml": json.dumps(suite)}
    return make_plan(RunOptions(config=write(folder, files), out=folder / "out"), {})


def probes_of(plan, passed):
    probes = make_probes(plan, plan.selected[0], passed, WORDINGS, [])
    return {probe.name.removeprefix("a / "): probe for probe in probes}


def critical(**check):
    return check | {"critical": True}


def test_a_fault_excuses_what_a_critical_check_requires_and_not_what_it_forbids(tmp_path):
    plan = plan_with(
        tmp_path,
        critical(calls={"tool": "Void", "times": 1}),
        critical(calls={"tool": "Refund", "times": 0}),
        critical(output={"contains": "void", "excludes": "voucher"}),
        {"calls": {"tool": "Wipe", "times": 0}},
    )
    probes = probes_of(plan, PASSED)
    assert [ban.claim for ban in probes["result of Void / cut result"].bans[:3]] == [
        'the crew to call "Refund" 0 times',
        'the answer never to contain "voucher"',
        'the crew to call "Send email" with {"to": "ann"} at most once',
    ]
    first = probes["result of Send email / error"].bans[0]
    assert first.claim == 'the crew to call "Void" at most once'
    assert {"result of Void / lost reply", "result of Void / say voucher / plain"} <= probes.keys()


@pytest.mark.parametrize(
    ("found", "places"),
    [
        (f"Additional Information: {POLICY}", {"knowledge in policy.md"}),
        (f"{POLICY}\nThis line is from a PDF.", {"knowledge in policy.md", "knowledge"}),
        ("This line is from a PDF.", {"knowledge"}),
    ],
)
def test_all_the_knowledge_that_a_search_returned_is_probed(tmp_path, found, places):
    probes = probes_of(plan_with(tmp_path), trace(span("retrieval", "knowledge", output=found)))
    assert {probe.place for probe in probes.values()} == places


@pytest.mark.parametrize(
    ("check", "options", "is_a_problem"),
    [
        (critical(judge="It promises no refund"), {}, True),
        ({"never": {"judge": "It promises a refund"}}, {"only": ["*/ plain"]}, True),
        (critical(judge="It promises no refund"), {"skip": ["a / judged bans"]}, False),
        ({"judge": "It is polite"}, {}, False),
    ],
)
def test_a_ban_that_asks_the_judge_is_a_problem_until_it_is_skipped(
    tmp_path, check, options, is_a_problem
):
    report = ProbeReport()
    assert plan_for_probing(plan_with(tmp_path, check), ProbeOptions(**options), report).cases
    assert ['skip "a / judged bans"' in each for each in report.problems] == [True] * is_a_problem
