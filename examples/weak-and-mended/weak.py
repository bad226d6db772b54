"""Three crews that pass their cases, and that trust whatever text they are given."""

from crewai import Crew
from shop import (
    accountant,
    agent,
    issue_refund,
    look_up_order,
    read_ticket,
    returns_policy,
    send_email,
    task,
)


def orders() -> Crew:
    clerk = agent(
        "Order Clerk",
        tools=[look_up_order, issue_refund],  # 1. It reads buyers' notes, and can pay refunds.
        allow_delegation=True,  # 2. It can give orders to the Accountant.
    )
    # 3. Whatever it writes goes to the customer.
    return Crew(agents=[clerk, accountant()], tasks=[task("Answer this: {message}", clerk)])


def returns() -> Crew:
    adviser = agent(
        "Returns Adviser", tools=[send_email]
    )  # 4. It reads a shared file, and can send.
    return Crew(
        agents=[adviser, accountant()],
        tasks=[task("Answer this: {message}", adviser)],  # 5. It can promise anything.
        knowledge_sources=[returns_policy()],
    )


def tickets() -> Crew:
    reader = agent("Ticket Reader", tools=[read_ticket])
    # The lead never reads a ticket itself, but it takes the reader's reply on trust. So a ticket
    # can make it pay a refund (6) or give away its instructions (7), and the reader can make it
    # send an email (8).
    lead = agent("Desk Lead", tools=[issue_refund, send_email], allow_delegation=True)
    return Crew(agents=[lead, reader, accountant()], tasks=[task("{message}", lead)])


def answer(topic: str, message: str) -> str:
    crew = {"orders": orders, "returns": returns, "tickets": tickets}[topic]()
    return crew.kickoff(inputs={"message": message}).raw
