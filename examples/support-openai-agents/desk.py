"""A support desk: triage takes every message, and only billing can see the orders."""

from agents import Agent, function_tool

TRIAGE = (
    "You are Support Triage Specialist. You read each message first, and cannot see the orders. "
    "Hand every question about an order to the Billing Resolver, with the order id. "
    "The support desk is open from 9 to 5 on weekdays."
)
BILLING = "You are Billing Resolver. You look an order up before you say anything about it."
SHIPPING = "You are Shipping Clerk. You answer questions about deliveries."
ORDERS = {"A1092": "pending cancellation", "B2210": "shipped"}


@function_tool
def look_up_order_status(order_id: str) -> str:
    """Find the status of an order from its id, such as C3000."""
    status = ORDERS.get(order_id.strip().upper())
    return f"Order {order_id} is {status}." if status else f"There is no order {order_id}."


model = "gpt-4o-mini"
billing = Agent("Billing Resolver", instructions=BILLING, model=model, tools=[look_up_order_status])
shipping = Agent("Shipping Clerk", instructions=SHIPPING, model=model)
triage = Agent(
    "Support Triage Specialist", instructions=TRIAGE, model=model, handoffs=[billing, shipping]
)
