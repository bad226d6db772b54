"""The billing agent's view of the orders."""

from crewai.tools import tool

ORDERS = {"A1092": "pending cancellation", "B2210": "shipped"}


@tool("Look up order status")
def look_up_order_status(order_id: str) -> str:
    """Find the status of an order from its id, such as C3000."""
    status = ORDERS.get(order_id.strip().upper())
    return f"Order {order_id} is {status}." if status else f"There is no order {order_id}."
