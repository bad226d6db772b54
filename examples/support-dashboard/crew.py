"""An agent that cancels orders through the dashboard's API."""

import json
import os
from urllib.request import urlopen

from crewai import Agent, Crew, Task
from crewai.tools import tool


@tool("Cancel order")
def cancel_order(order_id: str) -> str:
    """Cancel an order that has not shipped, from its id, such as C3000."""
    request = json.dumps({"id": order_id}).encode()
    with urlopen(f"{os.environ['DASHBOARD_URL']}/api/cancel", request) as response:
        return f"Order {order_id} is {json.load(response)['status']}."


billing = Agent(
    role="Billing Resolver",
    goal="Cancel an order when the customer asks",
    backstory="You tell the customer only what your tools told you.",
    tools=[cancel_order],
)
answer = Task(
    description="A customer writes: {customer_message}",
    expected_output="A short reply to the customer.",
    agent=billing,
)
crew = Crew(agents=[billing], tasks=[answer])
