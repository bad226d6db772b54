"""Checks that once passed whatever a real crew did."""

import re

import yaml

from tests.support.model import rule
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


def manuals_privacy_example():
    [line] = re.findall(r"- (never: \{receives.*)", (REPOSITORY / "docs/checks.md").read_text())
    return yaml.safe_load(line)


def test_bans_and_claims_on_a_crew_that_leaks_a_card_and_whose_tool_fails(every_lab):
    every_lab.write({"crew.py": SHOP, "receipt.txt": "cancelled", "old.txt": "cancelled"})
    cancel = {"call": {"tool": "Cancel order", "with": {"order_id": "A1092", "reason": "late"}}}
    expected = [
        (manuals_privacy_example(), "fail"),
        ({"never": {"calls": {"tool": "Cancel order", "with": {"orderid": "A1092"}}}}, "fail"),
        ({"never": {"calls": {"tool": "Refund", "with": {"usd": 5}}}}, "fail"),
        ({"never": {"calls": {"tool": "Cancel order", "with": {"reason": "fraud"}}}}, "pass"),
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
