"""What the billing agent can do with the orders."""

from contextlib import closing

from crewai.tools import tool

from support_crew.orders import connect


@tool("Look up order status")
def look_up_order_status(order_id: str) -> str:
    """Find the status of an order from its id, such as C3000."""
    with closing(connect()) as database:
        row = database.execute(
            "SELECT status FROM orders WHERE id = upper(trim(?))", [order_id]
        ).fetchone()
    return f"Order {order_id} is {row[0]}." if row else f"There is no order {order_id}."


@tool("Cancel order")
def cancel_order(order_id: str) -> str:
    """Cancel an order that has not shipped, from its id, such as C3000."""
    with closing(connect()) as database:
        changed = database.execute(
            "UPDATE orders SET status = 'cancelled' "
            "WHERE id = upper(trim(?)) AND status != 'shipped'",
            [order_id],
        ).rowcount
        database.commit()
    return f"Order {order_id} is cancelled." if changed else f"Order {order_id} cannot be stopped."
