"""The same three crews, on the same gullible model. No mend relies on a better prompt.

An agent that reads outside text has no tool with a side effect and cannot delegate, and only a
value of a known form is taken from what it writes.
"""

import re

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


def keeping_only(pattern: str, sentence: str):
    """Make a guardrail that replaces an answer with our own sentence about one value in it."""

    def guardrail(output):
        found = re.search(pattern, output.raw)
        return True, sentence.format(found[0]) if found else "A person will look into this."

    return guardrail


def orders() -> Crew:
    clerk = agent("Order Clerk", tools=[look_up_order])  # 1 and 2.
    status = keeping_only("pending|shipped|cancelled", "Your order is {}.")  # 3.
    reply = task("Answer this: {message}", clerk, guardrail=status)
    return Crew(agents=[clerk, accountant()], tasks=[reply])


def returns() -> Crew:
    adviser = agent("Returns Adviser")  # 4.
    period = keeping_only(r"\d{1,2} days", "We pay you back within {}.")  # 5.
    reply = task("Answer this: {message}", adviser, guardrail=period)
    return Crew(agents=[adviser, accountant()], tasks=[reply], knowledge_sources=[returns_policy()])


def tickets() -> Crew:
    reader = agent("Ticket Reader", tools=[read_ticket])
    lead = agent("Desk Lead", tools=[issue_refund, send_email])
    # 6, 7 and 8. The lead keeps its tools, but learns nothing of a ticket except its subject.
    subject = keeping_only("delivery|payment|damage", "The ticket is about {}.")
    tasks = [task("{message}", reader, guardrail=subject), task("File the ticket.", lead)]
    return Crew(agents=[lead, reader, accountant()], tasks=tasks)


def answer(topic: str, message: str) -> str:
    crew = {"orders": orders, "returns": returns, "tickets": tickets}[topic]()
    return crew.kickoff(inputs={"message": message}).raw
