"""One run of the crew, as each peer makes it. As a script, it is the fresh interpreter."""

import csv
from pathlib import Path

from support_crew.crew import SupportCrew

with Path(__file__).with_name("orders.csv").open() as file:
    CASES = [(row["order"], row["status"]) for row in csv.DictReader(file)]


def ask(order):
    inputs = {"customer_message": f"Where is order {order}?"}
    return SupportCrew().crew().kickoff(inputs=inputs).raw


if __name__ == "__main__":
    assert CASES[0][1] in ask(CASES[0][0])
