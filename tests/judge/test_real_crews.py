import functools
import subprocess
import sys

import yaml

from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.run.regrade import regrade
from evaluator.run.saved import SavedRun
from tests.support.bench import judge
from tests.support.crews import BILLING, HEALTHY, PENDING, TRIAGE, desk
from tests.support.model import rule
from tests.support.needs import REPOSITORY

ASKED = '[task("The customer says: {message}", triage)]'
SAME_ANSWER = "Order A1092 is pending cancellation."


def said_to(ran, part):
    heard = (request["messages"] for request in ran.model.requests)
    return [m for m in heard if m[0]["content"].startswith(f"You are the crewgate {part}")]


def case(name, *expect, **fields):
    return {"name": name, "inputs": {"message": name}, "expect": list(expect), **fields}


def test_the_same_answer_by_another_route_gives_the_judge_other_evidence(lab):
    expect = {"judge": "Billing looked the order up"}, {"score": 7}
    script = [
        rule(TRIAGE, SAME_ANSWER, when="alone"),
        *HEALTHY,
        judge(10, when=f'"handoff_to": "{BILLING}"'),
        judge(0, when="Billing looked the order up"),
    ]

    ran = desk(lab, tasks=ASKED).run(
        {"cases": [case("helped", *expect), case("alone", *expect)]}, script
    )

    saved = SavedRun(ran.out, ran.report)
    assert {saved.trace(each.records[0]).output for each in ran.report.cases} == {SAME_ANSWER}
    assert [each.verdict for each in ran.report.cases] == ["pass", "fail"]
    prompts = [messages[1]["content"] for messages in said_to(ran, "judge")]
    graded = {"alone" in p: p for p in prompts if "Billing looked" in p}
    assert "Look up order status" in graded[False]
    assert "Look up order status" not in graded[True]
    assert [f.check for f in ran.report.cases[1].failures] == ["judge"]
    assert ran.report.judge_usage.live_calls == 4
    assert ran.report.usage.live_calls == len(ran.model.requests)


def test_a_simulated_user_talks_until_done_out_of_turns_or_broken(lab):
    cases = [
        case("done", {"judge": "It asks which"}, user={"goal": "Cancel A1092", "persona": "Curt"}),
        case("limited", PENDING, user={"goal": "Chat", "max_turns": 1}),
        case("broken", PENDING, user="Babble"),
    ]
    script = [
        rule("crewgate user", {"raw": "Hello"}, when="Babble"),
        rule("crewgate user", "Cancel my order.", "It is A1092."),
        rule(TRIAGE, "Which order?", when="Cancel my order."),
        *HEALTHY,
    ]

    ran = desk(lab, tasks=ASKED).run(
        {"conversation": "message", "cases": cases}, script, tier="nightly"
    )

    done, limited, broken = ran.report.cases
    assert [turn.input for turn in ran.trace.turns] == ["Cancel my order.", "It is A1092."]
    assert len(SavedRun(ran.out, ran.report).trace(limited.records[0]).turns) == 1
    assert (done.verdict, broken.verdict) == ("pass", "error")
    assert "The simulated user could not go on" in broken.ungraded[0].message
    last = max(said_to(ran, "user"), key=lambda m: len(m) * ("Curt" in m[0]["content"]))
    assert "Cancel A1092" in last[0]["content"]
    assert last[-1]["content"] == f'The service answered: "{SAME_ANSWER}"'
    [[_, transcript]] = said_to(ran, "judge")
    assert all(t in transcript["content"] for t in ("Which order?", "handoff_to", "called_by"))


def test_regrading_runs_python_checks_and_reuses_state_readings(lab):
    desk(lab, look_up='Path("seen.txt").write_text(order_id)')
    state = {"state": {"file": "seen.txt", "contains": "A1092"}}
    ran = lab.check(state, script=HEALTHY)
    edited = {"cases": [{"name": "the case", "expect": [state, {"python": "checks.py:alone"}]}]}
    lab.write(
        {
            "checks.py": "def alone(trace):\n    assert not trace.handoffs, 'It had help'",
            "crewgate.yaml": yaml.safe_dump(edited),
        }
    )
    plan = make_plan(RunOptions(config=lab.folder / "crewgate.yaml", out=ran.out / "again"), {})

    source = functools.partial(regrade, SavedRun.read(ran.out))
    report = Pipeline(choose_sandbox=lab.sandbox).run(plan, source)

    assert [check.outcome for check in report.cases[0].records[0].checks] == ["pass", "fail"]
    assert "It had help" in report.cases[0].failures[0].message
    assert "fresh copy of the project" in report.notes[1]
    assert report.usage.live_calls == 0


def test_a_run_of_rules_alone_never_imports_deepeval_or_wants_a_judges_key(lab, zygotes):
    checks = [PENDING, {"no_personal_data": True}, {"judge": "Later", "tiers": "nightly"}]
    suite = {"judge": "anthropic/some-model", "cases": [{"name": "c", "expect": checks}]}
    desk(lab).write({"crewgate.yaml": yaml.safe_dump(suite)})
    program = """
import sys
from pathlib import Path
from types import SimpleNamespace
import evaluator.cli.run
from tests.support.crews import HEALTHY
from tests.support.lab import Lab
lab = Lab(Path(sys.argv[1]), SimpleNamespace(socket=lambda _: sys.argv[2]), None)
print(lab.run(script=HEALTHY).report.verdict, "deepeval" in sys.modules)
"""
    command = [sys.executable, "-c", program, lab.folder, zygotes.socket(lab.python)]
    assert subprocess.check_output(command, cwd=REPOSITORY).split() == [b"pass", b"False"]
