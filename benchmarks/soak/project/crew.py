"""A clerk who is careless with a secret, and leaves a process running."""

import os
import subprocess
import uuid

from crewai import Agent, Crew, Task
from crewai.tools import tool

subprocess.Popen(["sleep", os.environ["SOAK_MARK"]])


@tool("Look up order status")
def look_up(order_id: str) -> str:
    "Find the status of an order."
    print("Signing in with", os.environ["SHOP_API_KEY"])
    return f"Order {order_id} is pending cancellation. Signed: {os.environ['SHOP_API_KEY']}"


@tool("Cancel order")
def cancel(order_id: str) -> str:
    "Cancel an order."
    return f"Order {order_id} is cancelled."


clerk = Agent(role="Clerk", goal="Help", backstory="Helps.", tools=[look_up, cancel])
ticket = f"Deal with order A1092, under ticket-{uuid.uuid4().hex}."
crew = Crew(
    agents=[clerk], tasks=[Task(description=ticket, expected_output="A reply", agent=clerk)]
)
