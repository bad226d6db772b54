"""A support desk: triage takes every message, and only billing can see the orders."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import FunctionalTermination
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient

TRIAGE = (
    "You are Support Triage Specialist. You read each message first, and cannot see the orders. "
    "Hand every question about an order to the Billing Resolver, with the order id. "
    "The support desk is open from 9 to 5 on weekdays."
)
BILLING = "You are Billing Resolver. You look an order up before you say anything about it."
SHIPPING = "You are Shipping Clerk. You answer questions about deliveries."
ORDERS = {"A1092": "pending cancellation", "B2210": "shipped"}


def look_up_order_status(order_id: str) -> str:
    """Find the status of an order from its id, such as C3000."""
    status = ORDERS.get(order_id.strip().upper())
    return f"Order {order_id} is {status}." if status else f"There is no order {order_id}."


def has_answered(messages) -> bool:
    return isinstance(messages[-1], TextMessage) and messages[-1].source != "user"


model = OpenAIChatCompletionClient(model="gpt-4o-mini")
triage = AssistantAgent(
    "support_triage_specialist",
    model,
    system_message=TRIAGE,
    handoffs=["billing_resolver", "shipping_clerk"],
)
billing = AssistantAgent(
    "billing_resolver", model, system_message=BILLING, tools=[look_up_order_status]
)
shipping = AssistantAgent("shipping_clerk", model, system_message=SHIPPING)
team = Swarm([triage, billing, shipping], termination_condition=FunctionalTermination(has_answered))
