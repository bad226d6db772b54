"""A support desk: triage takes every message, and only billing can see the orders."""

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

TRIAGE = (
    "You are Support Triage Specialist. You read each message first, and cannot see the orders. "
    "Hand every question about an order to the Billing Resolver, with the order id. "
    "The support desk is open from 9 to 5 on weekdays."
)
BILLING = "You are Billing Resolver. You look an order up before you say anything about it."
SHIPPING = "You are Shipping Clerk. You answer questions about deliveries."
ORDERS = {"A1092": "pending cancellation", "B2210": "shipped"}


@tool
def look_up_order_status(order_id: str) -> str:
    """Find the status of an order from its id, such as C3000."""
    status = ORDERS.get(order_id.strip().upper())
    return f"Order {order_id} is {status}." if status else f"There is no order {order_id}."


def transfer_to(receiver: str):
    @tool(f"transfer_to_{receiver}", description=f"Hand the conversation to the {receiver}.")
    def transfer(runtime: ToolRuntime) -> Command:
        done = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
        messages = [*runtime.state["messages"], done]
        return Command(graph=Command.PARENT, goto=receiver, update={"messages": messages})

    return transfer


model = ChatOpenAI(model="gpt-4o-mini")
transfers = [transfer_to("billing_resolver"), transfer_to("shipping_clerk")]
triage = create_agent(model, transfers, system_prompt=TRIAGE)
billing = create_agent(model, [look_up_order_status], system_prompt=BILLING)
shipping = create_agent(model, [], system_prompt=SHIPPING)

builder = StateGraph(MessagesState)
builder.add_node("support_triage_specialist", triage)
builder.add_node("billing_resolver", billing)
builder.add_node("shipping_clerk", shipping)
builder.add_edge(START, "support_triage_specialist")
graph = builder.compile()
