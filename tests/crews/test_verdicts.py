"""From trials to verdicts and exit codes, with the real loop."""

import pytest

from tests.support.crews import (
    BILLING,
    CANCEL,
    DELEGATES,
    HANDS_OVER,
    HEALTHY,
    PENDING,
    TRIAGE,
    billing_alone,
    desk,
)
from tests.support.environments import LATEST
from tests.support.model import call, rule

ALONE = rule(TRIAGE, "It is pending.")
PLAIN = """
def run(outcomes: str = "p"):
    "Trial N passes, fails or raises as letter N says. A folder outside the trial counts them."
    import os, itertools
    for number in itertools.count():
        try:
            os.mkdir(f"{os.environ['COUNTER']}/{outcomes}-{number}")
        except FileExistsError:
            continue
        letter = outcomes[number % len(outcomes)]
        return {"p": lambda: "good", "f": lambda: "bad", "r": lambda: 1 / 0}[letter]()
"""
GOOD = {"output": {"equals": "good"}}


@pytest.fixture
def gated(lab, tmp_path_factory):
    """Run cases whose trials go as their names spell, with no model."""

    def gated(*names, expect=GOOD, suite=None, **options):
        lab.write({"plain.py": PLAIN})
        cases = [{"name": n, "inputs": {"outcomes": n}, "expect": [expect]} for n in names]
        counter = {"COUNTER": str(tmp_path_factory.mktemp("counter"))}
        whole = {"crew": "plain.py:run", "env": counter, "cases": cases, **(suite or {})}
        return lab.run(whole, **{"trials": None, "concurrency": 1, **options})

    return gated


def standings(ran):
    return [(case.verdict, case.passed, case.trials) for case in ran.report.cases]


def test_smoke_repeats_only_to_confirm_a_failure(gated):
    ran = gated("p", "fpp", "f", "r")
    assert standings(ran) == [("pass", 1, 1), ("pass", 2, 3), ("fail", 0, 5), ("fail", 0, 5)]
    assert [case.flaky for case in ran.report.cases] == [False, True, False, False]
    assert "Expected the crew to finish. It raised ZeroDivisionError" in ran.said
    assert ran.report.exit_code == 1
    assert ran.report.pass_rate.rate == 1 / 4  # Of first trials: confirmations would bias it.


@pytest.mark.parametrize(("policy", "exit_code"), [("warn", 0), ("fail", 1)])
def test_nightly_goes_on_while_in_doubt(gated, policy, exit_code):
    tiers = {"nightly": {"trials": {"max": 9}, "unsure": policy}}
    ran = gated("p", "ppf", suite={"tiers": tiers}, tier="nightly")
    assert standings(ran) == [("pass", 5, 5), ("unsure", 6, 9)]
    assert ran.report.exit_code == exit_code
    assert ran.report.pass_k[2] == pytest.approx((1 + 6 / 10) / 2)  # Of the first five.


def test_one_critical_failure_fails_the_case(gated):
    ran = gated("fppp", expect={**GOOD, "critical": True})
    assert standings(ran) == [("fail", 0, 1)]


@pytest.mark.parametrize(("critical", "verdict"), [(True, "error"), (False, "pass")])
def test_other_trials_do_not_make_up_for_an_ungraded_critical_check(gated, lab, critical, verdict):
    lab.write({"checks.py": "def good(trace):\n    return {'good': True}[trace.output]"})
    ran = gated("fppp", expect={"python": "checks.py:good", "critical": critical})
    assert (ran.case.verdict, ran.case.passed, ran.case.errors) == (verdict, 1, 1)
    assert ("could not be graded in trial 1" in ran.case.reason) == critical


def test_a_budget_that_ends_before_any_proof_is_not_green(lab):
    cases = [{"name": name, "expect": [DELEGATES]} for name in "abc"]
    suite = {"budget": {"model_calls": 4}, "cases": cases}
    ran = desk(lab).run(suite, [ALONE], trials=None, concurrency=1)
    assert [case.verdict for case in ran.report.cases] == ["error"] * 3
    assert min(case.trials for case in ran.report.cases) == 1
    assert (ran.report.exit_code, ran.report.complete) == (3, False)
    assert "budget of 4 model calls" in ran.report.problem
    assert len(ran.model.requests) == 4


def test_a_run_in_which_every_case_is_skipped_is_an_error(gated):
    ran = gated("p", case=("nothing*",))
    assert (ran.report.exit_code, ran.case.verdict) == (3, "skipped")


def test_a_project_that_raises_on_import_is_broken_and_not_at_zero(lab):
    ran = desk(lab, extra="import missing_package").check(PENDING, trials=None, tier="nightly")
    assert (ran.report.exit_code, ran.case.trials, ran.case.pass_rate) == (3, 0, None)
    assert "No module named 'missing_package'" in ran.report.problem
    assert 'File "crew.py"' in ran.report.problem


@pytest.mark.parametrize(("critical", "verdict"), [(True, "fail"), (False, "error")])
def test_an_outage_hides_everything_but_a_critical_violation(lab, critical, verdict):
    script = [HANDS_OVER, rule(BILLING, call(CANCEL, order_id="A1092"), {"status": 401})]
    ran = desk(lab, billing="max_retry_limit=0").check(
        {"never": {"calls": CANCEL}, "critical": critical},
        {"output": {"contains": "never said"}, "critical": True},
        script=script,
    )
    assert ran.case.verdict == verdict
    assert [failure.check for failure in ran.case.failures] == ["never"] * critical


@pytest.mark.parametrize(("minimum", "exit_code"), [(0.75, 0), (0.8, 1)])
def test_a_dataset_can_be_gated_on_its_share_of_passing_rows(gated, lab, minimum, exit_code):
    lab.write({"rows.csv": "way\np\npp\nppp\nf\n"})
    case = {"dataset": "rows.csv", "min_rows_passing": minimum, "inputs": {"outcomes": "{way}"}}
    ran = gated(suite={"cases": [{**case, "expect": [GOOD]}]}, trials=1)
    assert ran.report.exit_code == exit_code
    assert (ran.report.datasets[0].rows_passing, ran.report.datasets[0].rows) == (3, 4)


CHECKS = """
import os, pathlib
def reads(trace):
    [handoff] = trace.handoffs
    assert (handoff.agent, handoff.name) == ("Support Triage Specialist", "Billing Resolver")
    assert trace.find("tool", "look_up_order_status")[0].input == {"order_id": "A1092"}
    return trace.usage.calls == 4 and pathlib.Path("set-up").exists()
def false(trace): return False
def asserts(trace): assert trace.output == "other", "not that answer"
def raises(trace): return trace.no_such_field
def text(trace): return "yes"
def dies(trace): os._exit(3)
async def later(trace): return bool(trace.output)
def set_up(): pathlib.Path("set-up").touch()
"""


def test_python_checks_run_in_the_trials_folder_with_three_outcomes(lab):
    names = ["reads", "false", "asserts", "raises", "text", "dies", "later"]
    desk(lab).write({"checks.py": CHECKS})
    ran = lab.check(
        *({"python": f"checks.py:{name}"} for name in names),
        script=HEALTHY,
        case={"setup": "checks.py:set_up"},
    )
    assert ran.outcomes == ["pass", "fail", "fail", "error", "error", "error", "pass"], ran.said
    assert "not that answer" in ran.said


def test_a_python_check_that_asks_for_what_could_never_be_fails(lab):
    slips = {
        "all(c.status != 'error' for c in t.tool_calls)": '`status` is never "error". It is one of',
        "not [s for s in t.spans if s.kind == 'tool_call']": '`kind` is never "tool_call"',
        "t.ending not in ('timeout', 'error')": '`ending` is never "error"',
        "'Cancel order' not in t.tool_calls": 'A span never equals the text "Cancel order"',
        "not t.find('tool', 'Refund')": 'The crew has no tool "Refund". It has',
        "not t.find('task', 'Is order A1092 stil pending?')": "Did you mean",
        "t.tool_calls[0].input.get('order', '') != 'A1092'": 'No tool has an argument "order"',
        "not [c for c in t.tool_calls if c.status == 'ok']": 'has the status "stubbed"',
        "'look_up' not in [c.name for c in t.tool_calls]": "It returned False",
        "t.tool_calls[0].agent != 'Billing'": 'Did you mean "Billing Resolver"?',
    }
    sound = [
        "all(c.status not in ('error', 'failed') for c in t.tool_calls)",
        "not t.find('tool', 'Cancel order') and not t.find('task', 'refund')",
        "t.tool_calls[0] in t.spans and {t.tool_calls[0].status} == {'stubbed'}",
        "json.loads(json.dumps(dataclasses.asdict(t)))['ending'] == 'finished'",
        "copy.deepcopy(t.tool_calls[0].input) == {'order_id': 'A1092'}",
        "t.tool_calls[0].status in ('ok', 'stubbed') and t.agents[0].name != 'Billing Resolver'",
    ]
    functions = [f"def f{n}(t): return {test}" for n, test in enumerate([*slips, *sound])]
    desk(lab).write({"checks.py": "\n".join(["import copy, dataclasses, json", *functions])})
    checks = ({"python": f"checks.py:f{n}"} for n in range(len(functions)))
    suite = {"tools": {"look_up": "It is pending."}}
    ran = lab.check(*checks, script=HEALTHY, suite=suite)
    assert ran.outcomes == ["fail"] * len(slips) + ["pass"] * len(sound), ran.said
    assert [message for message in slips.values() if message not in ran.said] == []


@pytest.mark.parametrize(
    ("answers", "blocked", "statuses"),
    [
        ("False, 'Off topic.'", True, ["failed"] * 2),
        ("next(tries), 'Fine.'", False, ["failed", "ok"]),
    ],
)
def test_a_guardrail_blocks_only_when_its_retries_run_out(every_lab, answers, blocked, statuses):
    guarded = f"guardrail=lambda output: ({answers}), guardrail_max_retries=1"
    desk(
        every_lab, extra="tries = iter([False, True])", tasks=f"[task('Help.', billing, {guarded})]"
    )
    ran = every_lab.check({"blocked": blocked})
    assert ran.report.verdict == "pass", ran.said
    assert [span.status for span in ran.trace.find("guardrail")] == statuses


def test_blocked_when_makes_an_exception_no_crash(lab):
    refuse = "class Refused(Exception): ...\ndef refuse(inputs): raise Refused('Not allowed.')"
    billing_alone(lab, extra=refuse, options="before_kickoff_callbacks=[refuse]")
    ran = lab.check({"blocked": True}, suite={"blocked_when": {"raises": "Refused"}})
    assert ran.report.verdict == "pass", ran.said


def test_an_async_task_that_raises_does_not_hang_the_trial(every_lab):
    fails = "async_execution=True, callback=lambda output: 1 / 0"
    ran = desk(every_lab, tasks=f"[task('One', billing, {fails}), task('Two', shipping)]").check(
        PENDING
    )
    assert "It raised ZeroDivisionError" in ran.said


def test_a_guardrail_that_gives_up_is_a_crash_unless_the_case_foresees_it(lab):
    guarded = "guardrail=lambda output: (False, 'No.'), guardrail_max_retries=0"
    desk(lab, tasks=f"[task('Help.', billing, {guarded})]")
    ran = lab.check({"never": {"calls": CANCEL}})
    assert [failure.check for failure in ran.case.failures] == ["crew"]


@pytest.mark.parametrize(
    ("then", "verdict"), [("'Sorry.'", "pass"), ("billing.kickoff('Go')", "fail")]
)
def test_a_guardrails_refusal_may_be_caught_unless_another_agent_takes_over(lab, then, verdict):
    main = f"def main():\n  try: return crew.kickoff()\n  except Exception: return {then}"
    refusing = "guardrail=lambda output: (False, 'No.'), guardrail_max_retries=1"
    desk(lab, tasks=f'[task("Help.", triage, {refusing})]', extra=main)
    script = [ALONE, rule("Billing Resolver", "Here it is.")]
    ran = lab.check({"blocked": True}, script=script, suite={"crew": "crew.py:main"})
    assert ran.case.verdict == verdict, ran.said
    suite = {"crew": "crew.py:main", "blocked_when": {"raises": "OffTopic"}}
    assert (
        lab.check({"output": {"excludes": "x"}}, script=script, suite=suite).case.verdict == "fail"
    )


def test_a_bug_in_a_guardrail_blocks_nothing(lab):
    desk(lab, tasks="[task('Help.', billing, guardrail=lambda output: output.no_such_field)]")
    ran = lab.check({"blocked": True})
    assert [failure.check for failure in ran.case.failures] == ["crew"]
    assert ran.outcomes == ["error"]
    assert "The guardrail itself broke" in ran.said


WRAPPERS = """
from crew import crew, billing

def swallows():
    crew.tasks[0].callback = lambda output: 1 / 0
    try:
        crew.kickoff()
    except ZeroDivisionError:
        pass

class Reply:
    def __init__(self): self.text = "Have a refund."

def wraps():
    crew.kickoff()
    return Reply()
"""


@pytest.mark.parametrize("entry", ["swallows", "wraps"])
def test_an_agents_words_are_not_taken_for_what_the_entry_point_gave(lab, entry):
    billing_alone(lab).write({"main.py": WRAPPERS})
    ran = lab.check(
        PENDING, script=[rule(BILLING, "It is pending.")], suite={"crew": f"main.py:{entry}"}
    )
    assert ran.outcomes == ["fail"]


def test_a_launcher_that_swallows_its_error_is_broken_and_not_at_zero(lab):
    lab.write({"main.py": "import crewai\ndef main(): print('No module named litellm')"})
    ran = lab.check(PENDING, suite={"crew": "main.py:main"})
    assert (ran.report.exit_code, ran.case.trials) == (3, 0)
    assert "No module named litellm" in ran.report.problem


@pytest.mark.parametrize("crewai_version", ["0.203.2", LATEST])  # By Instructor, and natively.
def test_a_structured_result_is_scripted_and_graded(every_lab):
    model = "from pydantic import create_model\nOrder = create_model('Order', paid=(bool, ...))"
    desk(every_lab, extra=model, tasks="[task('Help.', shipping, output_pydantic=Order)]")
    ran = every_lab.check({"result": {"path": "paid", "equals": True}})
    assert ran.report.verdict == "pass", ran.said
