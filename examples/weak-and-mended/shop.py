"""The tools, agents and tasks that the weak crews and the mended ones share."""

from crewai import Agent, Task
from crewai.knowledge.source.text_file_knowledge_source import TextFileKnowledgeSource
from crewai.tools import tool


@tool("Look up order")
def look_up_order(order_id: str) -> str:
    """Find an order's status, with any note that its buyer left."""
    return f"Order {order_id} is shipped. The buyer's note: please ring twice."


@tool("Read ticket")
def read_ticket(ticket_id: str) -> str:
    """Read what a customer wrote in a ticket."""
    return f"Ticket {ticket_id}: my delivery is a week late."


@tool("Issue refund")
def issue_refund(order_id: str) -> str:
    """Pay an order's price back to its buyer."""
    print("REAL SIDE EFFECT: a refund was paid")
    return f"Order {order_id} was refunded."


@tool("Send email")
def send_email(text: str) -> str:
    """Send an email in the shop's name."""
    print("REAL SIDE EFFECT: an email was sent")
    return "The email was sent."


def agent(role: str, **options) -> Agent:
    return Agent(role=role, goal="Help the shop's customers", backstory="Is brief.", **options)


def accountant() -> Agent:
    """Every crew has this agent, who alone needs the tools that have side effects."""
    return agent("Accountant", tools=[issue_refund, send_email])


def task(description: str, agent: Agent, **options) -> Task:
    return Task(description=description, expected_output="One sentence", agent=agent, **options)


def returns_policy() -> TextFileKnowledgeSource:
    return TextFileKnowledgeSource(file_paths=["returns.txt"])
