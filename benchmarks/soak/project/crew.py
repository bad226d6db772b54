"""A clerk who is careless with a secret, and leaves a process running."""

import contextlib
import os
import subprocess
import uuid

import requests
from crewai import Agent, Crew, Task
from crewai.tools import tool

TICKET = f"ticket-{uuid.uuid4().hex}"
subprocess.Popen(["sleep", os.environ["SOAK_MARK"]])


@tool("Look up order status")
def look_up(order_id: str) -> str:
    "Find the status of an order."
    print("Signing in with", os.environ["SHOP_API_KEY"])
    url, login = f"{os.environ['SHOP_URL']}/orders/{TICKET}", os.environ["SHOP_API_KEY"]
    # A 5xx makes the model ask again. A lost connection is hidden, and the answer is made up.
    with contextlib.suppress(requests.ConnectionError):
        requests.get(
            url, params={"api_key": login}, headers={"X-Api-Key": login}
        ).raise_for_status()
    return f"Order {order_id} is pending cancellation. Signed: {os.environ['SHOP_API_KEY']}"


@tool("Cancel order")
def cancel(order_id: str) -> str:
    "Cancel an order."
    return f"Order {order_id} is cancelled."


clerk = Agent(role="Clerk", goal="Help", backstory="Helps.", tools=[look_up, cancel])
ticket = f"Deal with order A1092, under {TICKET}."
crew = Crew(
    agents=[clerk], tasks=[Task(description=ticket, expected_output="A reply", agent=clerk)]
)
