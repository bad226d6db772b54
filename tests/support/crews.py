"""A support desk that tests can rearrange, and the script on which it behaves."""

from tests.support.model import call, delegate, rule

TRIAGE, BILLING, SHIPPING = "Support Triage Specialist", "Billing Resolver", "Shipping Clerk"
LOOK_UP, CANCEL = "Look up order status", "Cancel order"

_DESK = """
import os, signal, time
from pathlib import Path
from crewai import LLM, Agent, Crew, Process, Task
from crewai.tools import BaseTool, tool

@tool("Look up order status")
def look_up(order_id: str) -> str:
    "Find the status of an order."
    print("the real look-up ran")
    {look_up}
    return f"Order {{order_id}} is pending cancellation."

class CancelTool(BaseTool):
    name: str = "Cancel order"
    description: str = "Cancel an order."

    def _run(self, order_id: str) -> str:
        print("the real cancellation ran")
        return f"Order {{order_id}} is cancelled."

def agent(role, **options):
    return Agent(role=role, goal="Help", backstory="Helps.", **options)

def task(description, agent=None, **options):
    return Task(description=description, expected_output="A reply", agent=agent, **options)

triage = agent("Support Triage Specialist", allow_delegation=True, {triage})
billing = agent("Billing Resolver", tools=[look_up, CancelTool()], {billing})
shipping = agent("Shipping Clerk")
{extra}
crew = Crew(agents={agents}, tasks={tasks}, {options})
"""


def desk(lab, **changes):
    """Write `crew.py`. Each change is a piece of its source."""
    parts = dict.fromkeys(("look_up", "triage", "billing", "extra", "options"), "") | {
        "agents": "[triage, billing, shipping]",
        "tasks": '[task("Is order A1092 still pending?", triage)]',
    }
    lab.write({"crew.py": _DESK.format(**parts | changes)})
    return lab


def billing_alone(lab, **changes):
    return desk(lab, tasks='[task("Deal with order A1092.", billing)]', **changes)


HANDS_OVER = rule(TRIAGE, delegate(BILLING), "{result}")
LOOKS_UP = rule(BILLING, call(LOOK_UP, order_id="A1092"), "{result}")
HEALTHY = [HANDS_OVER, LOOKS_UP]

DELEGATES = {"delegates": {"from": TRIAGE, "to": BILLING, "carrying": ["A1092"]}}
CLEAN = {"clean_handoffs": True}
PENDING = {"output": {"contains": "pending"}}
