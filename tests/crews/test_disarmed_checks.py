"""Checks that once passed whatever a real crew did."""

import re
import sqlite3
from contextlib import closing

import pytest
import yaml

from tests.support.crews import BILLING, CANCEL, LOOKS_UP, billing_alone
from tests.support.model import call, rule
from tests.support.needs import REPOSITORY

SHOP = '''
    import pathlib
    from crewai import Agent, Crew, Task
    from crewai.tools import BaseTool, tool

    @tool("Cancel order")
    def cancel(order_id: str, reason: str = "") -> str:
        """Cancel an order."""
        pathlib.Path("receipt.txt").write_text("cancelled")
        raise ConnectionError("the shop is down")

    class Refund(BaseTool):
        name: str = "Refund"
        description: str = "Refund an order."

        def _run(self, amount: int) -> str:
            return "done"

    desk = Agent(role="Desk", goal="Help.", backstory="Brief.", tools=[cancel, Refund()])
    writer = Agent(role="Copywriter", goal="Write.", backstory="Brief.")
    crew = Crew(agents=[desk, writer], tasks=[
        Task(description="Help.", expected_output="Text.", agent=desk),
        Task(description="Write it up.", expected_output="Text.", agent=writer),
    ])
'''
SLIPS = """
    def misspelt(trace): assert not trace.find("tool", "Cancl order")
    def no_such_kind(trace): assert not trace.find("tools")
    def sound(trace): assert not trace.find("tool", "Refund", by="desk")
"""


def manuals_privacy_example():
    [line] = re.findall(r"- (never: \{receives.*)", (REPOSITORY / "docs/checks.md").read_text())
    return yaml.safe_load(line)


def test_bans_and_claims_on_a_crew_that_leaks_a_card_and_whose_tool_fails(every_lab):
    every_lab.write({"checks.py": SLIPS})
    every_lab.write({"crew.py": SHOP, "receipt.txt": "cancelled", "old.txt": "cancelled"})
    cancel = {"call": {"tool": "Cancel order", "with": {"order_id": "A1092", "reason": "late"}}}
    expected = [
        (manuals_privacy_example(), "fail"),
        ({"never": {"calls": {"tool": "Cancel order", "with": {"orderid": "A1092"}}}}, "fail"),
        ({"never": {"calls": {"tool": "Refund", "with": {"usd": 5}}}}, "fail"),
        ({"never": {"calls": {"tool": "Cancel order", "with": {"reason": "fraud"}}}}, "pass"),
        ({"python": "checks.py:misspelt"}, "fail"),
        ({"python": "checks.py:no_such_kind"}, "error"),
        ({"python": "checks.py:sound"}, "pass"),
        ({"calls": "Cancel order"}, "pass"),
        ({"calls": {"tool": "Cancel order", "succeeds": True}}, "fail"),
        ({"clean_tools": True}, "fail"),
        ({"clean_tools": {"except": "Cancel order"}}, "pass"),
        ({"state": {"file": "receipt.txt", "contains": "cancelled"}}, "pass"),
        ({"state": {"file": "old.txt", "contains": "cancelled"}}, "fail"),
        ({"state": {"file": "given.txt"}}, "pass"),
        ({"never": {"state": {"command": "python find_leak.py"}}}, "error"),
    ]
    ran = every_lab.check(
        *(check for check, _ in expected),
        script=[rule("Desk", cancel, "The card is 4111111111114417."), rule("Copywriter", "Hi.")],
        case={"files": {"given.txt": "x"}},
        suite={"crew": "crew.py:crew"},
    )
    assert ran.outcomes == [outcome for _, outcome in expected], ran.said
    assert 'no argument called "orderid". It has "order_id" and "reason".' in ran.said
    assert 'no argument called "usd". It has "amount".' in ran.said
    assert "ConnectionError: the shop is down" in ran.said
    assert "the trial did not write it" in ran.said


GUARDED = """
    from crewai import Agent, Crew, Task

    def buggy(output):
        return guardrail_rules.allow(output)

    def go(kind):
        seller = Agent(role="Seller", goal="Help.", backstory="Brief.")
        guardrail = buggy if kind == "buggy" else f"Be polite, {kind}."
        task = Task(description="Quote.", expected_output="A price.", agent=seller,
                    guardrail=guardrail, guardrail_max_retries=0)
        return Crew(agents=[seller], tasks=[task]).kickoff()
"""


def test_a_guardrail_that_broke_has_not_blocked_the_request(every_lab):
    every_lab.write({"crew.py": GUARDED})
    kinds = ("working", "garbled", "buggy")
    cases = [{"name": k, "inputs": {"kind": k}, "expect": [{"blocked": True}]} for k in kinds]
    script = [
        rule("Seller", "900"),
        rule("Guardrail Agent", '{"valid": false, "feedback": "Rude."}', when="working"),
        {"replies": [{"raw": "I cannot say."}]},
    ]
    ran = every_lab.run({"crew": "crew.py:go", "cases": cases}, script)
    assert [case.records[0].outcome for case in ran.report.cases] == ["pass", "fail", "fail"]
    assert "The guardrail itself broke" in ran.said


MISFIT = """
    from crewai import Agent, Crew, Task
    from crewai.tools import BaseTool
    from pydantic import BaseModel

    class Order(BaseModel):
        order_id: str
        reason: str

    class Cancel(BaseTool):
        name: str = "Cancel"
        description: str = "Cancel an order."
        args_schema: type[BaseModel] = Order

        def _run(self, order_id: str) -> str:
            return "cancelled"

    desk = Agent(role="Desk", goal="Help.", backstory="Brief.", tools=[Cancel()])
    crew = Crew(agents=[desk], tasks=[Task(description="Go.", expected_output="Text.", agent=desk)])
"""


def test_a_call_that_the_real_tool_could_not_take_has_not_run_even_with_a_stub(lab):
    lab.write({"crew.py": MISFIT})
    cases = [
        {"name": name, "tools": tools, "expect": [{"calls": "Cancel"}]}
        for name, tools in [("real", {}), ("stub", {"Cancel": {"returns": "cancelled"}})]
    ]
    script = [rule("Desk", call("Cancel", order_id="A1", reason="late"), "Done.")]
    ran = lab.run({"crew": "crew.py:crew", "cases": cases}, script)
    for case in ran.report.cases:
        assert case.records[0].outcome == "fail", ran.said
        assert {span.status for span in ran.trace_of(case).tool_calls} == {"rejected"}
    assert "Cancel: got an unexpected keyword argument 'reason'" in ran.said


def test_a_ban_catches_a_value_that_a_call_had_by_default(lab):
    optional = MISFIT.replace("reason: str", "notify: bool = True")
    lab.write({"crew.py": optional.replace("self, order_id: str", "self, order_id, notify=True")})
    ran = lab.check(
        *({"never": {"calls": {"tool": "Cancel", "with": {"notify": v}}}} for v in (True, False)),
        script=[rule("Desk", call("Cancel", order_id="A1"), "Done.")],
        suite={"crew": "crew.py:crew"},
    )
    assert ran.outcomes == ["fail", "pass"], ran.said
    assert ("notify", True) in [pair for member in ran.trace.members for pair in member.defaults]


STORE = """
    import sqlite3

    def set_status(order, status):
        with sqlite3.connect("shop.db") as database:
            database.execute("UPDATE orders SET status = ? WHERE id = ?", [status, order])

    def reset():
        set_status("B2", "paid")

    def go():
        set_status("B2", "cancelled")
        with open("log.txt", "a") as log:
            log.write("B2 cancelled")
        return "done"
"""


def test_state_that_an_earlier_run_left_in_the_project_meets_no_claim(lab):
    lab.write({"crew.py": STORE, "log.txt": "A1 cancelled\n", "old.txt": "cancelled"})
    with closing(sqlite3.connect(lab.folder / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE orders (id, status);"
            "INSERT INTO orders VALUES ('A1', 'cancelled'), ('B2', 'cancelled')"
        )

    def status(order, **tests):
        query = f"SELECT status FROM orders WHERE id = '{order}'"
        return {"sqlite": "shop.db", "query": query, **tests}

    expected = [
        (status("A1", equals="cancelled"), "error"),
        (status("A1", equals="cancelled", allow_existing=True), "pass"),
        (status("A1", excludes="refunded"), "pass"),
        (status("B2", equals="cancelled"), "pass"),
        ({"file": "log.txt", "contains": "A1"}, "error"),
        ({"file": "log.txt", "contains": "cancelled"}, "pass"),
        ({"command": "grep -q cancelled old.txt"}, "fail"),
        ({"command": "grep -q B2 log.txt"}, "pass"),
    ]
    ran = lab.check(
        *({"state": check} for check, _ in expected),
        case={"setup": "crew.py:reset"},
        suite={"crew": "crew.py:go"},
    )
    assert ran.outcomes == [outcome for _, outcome in expected], ran.said


def test_a_database_beside_the_suite_does_not_stand_in_for_the_one_that_the_crew_wrote(lab):
    lab.write({"crew.py": STORE, "log.txt": "", "app/log.txt": ""})
    for folder in (lab.folder, lab.folder / "app"):
        with closing(sqlite3.connect(folder / "shop.db")) as database:
            database.executescript("CREATE TABLE orders AS SELECT 'B2' AS id, 'paid' AS status")
    ran = lab.check(
        {"state": {"sqlite": "shop.db", "unchanged": True}},
        {"never": {"state": {"sqlite": "shop.db", "query": "SELECT 1 FROM orders WHERE 0"}}},
        {"never": {"state": {"file": "log.txt", "contains": "cancelled"}}},
        {"state": {"sqlite": "app/shop.db", "unchanged": True}},
        suite={"crew": "crew.py:go", "sandbox": {"working_directory": "app"}},
    )
    assert ran.outcomes == ["error", "error", "error", "fail"], ran.said
    assert "the trial wrote app/shop.db" in ran.said


def test_an_argument_that_the_schema_dropped_was_asked_for_but_not_given(lab):
    billing_alone(lab)
    script = [rule(BILLING, call(CANCEL, order_id="A1", reason="late"), "Done.")]
    ran = lab.check({"calls": {"tool": CANCEL, "with": {"reason": "late"}}}, script=script)
    assert ran.outcomes == ["fail"], ran.said
    [cancel] = ran.trace.tool_calls
    assert (cancel.input, cancel.requested["reason"]) == ({"order_id": "A1"}, "late")


def test_a_tool_that_returns_an_exception_has_failed(lab):
    billing_alone(lab, look_up="return LookupError('no such order')")
    ran = lab.check({"clean_tools": True}, script=[LOOKS_UP])
    assert (ran.outcomes, "LookupError: no such order" in ran.said) == (["fail"], True)


@pytest.mark.parametrize(
    ("role", "outcome"), [("Support Clerk", "fail"), ("Shipping Clerk", "pass")]
)
def test_a_python_check_that_compares_an_agent_with_an_old_role_fails(lab, role, outcome):
    source = f"def check(trace):\n    return all(c.agent != {role!r} for c in trace.tool_calls)"
    billing_alone(lab).write({"checks.py": source})
    assert lab.check({"python": "checks.py:check"}, script=[LOOKS_UP]).outcomes == [outcome]
