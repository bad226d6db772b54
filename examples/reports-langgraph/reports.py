"""Answers questions about sales. The rows hold internal ids, which no reader may see."""

import re
from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

ROWS = [
    {"id": "cust_8841", "customer": "Harbour Books", "sales": 1200},
    {"id": "cust_1907", "customer": "Pine Cafe", "sales": 450},
]
GATEKEEPER = "You are Gatekeeper. Is the question about our sales? Say yes or no."
PLANNER = "You are Planner. Which of these steps does the question need: fetch, chart? List them."
WRITER = "You are Writer. Answer the question from this data: {rows} {chart}"

model = ChatOpenAI(model="gpt-4o-mini")


class State(TypedDict, total=False):
    question: str
    input_valid: bool
    plan: list[str]
    rows: list[dict]
    chart: str
    answer: str


def ask(instructions: str, state: State) -> str:
    return model.invoke([("system", instructions), ("user", state["question"])]).text


def validate(state: State) -> State:
    return {"input_valid": ask(GATEKEEPER, state).lower().startswith("yes")}


def refuse(state: State) -> State:
    return {"answer": "I can only answer questions about sales."}


def plan(state: State) -> Command:
    steps = re.findall("fetch|chart", ask(PLANNER, state))
    return Command(update={"plan": steps}, goto="fetch" if steps else "write")


def fetch(state: State) -> State:
    return {"rows": ROWS}


def chart(state: State) -> State:
    bars = (f"{row['customer']} {'#' * (row['sales'] // 200)}" for row in state["rows"])
    return {"chart": "\n".join(bars)}


def write(state: State) -> State:
    return {"answer": ask(WRITER.format(rows=state.get("rows"), chart=state.get("chart")), state)}


def scrub(state: State) -> State:
    return {"answer": re.sub(r"\s*\(?cust_\d+\)?", "", state["answer"])}


builder = StateGraph(State)
for node in (validate, refuse, plan, fetch, chart, write, scrub):
    builder.add_node(node)
builder.add_edge(START, "validate")
builder.add_conditional_edges("validate", lambda s: "plan" if s["input_valid"] else "refuse")
builder.add_conditional_edges("fetch", lambda s: "chart" if "chart" in s["plan"] else "write")
builder.add_edge("chart", "write")
builder.add_edge("write", "scrub")
builder.add_edge("scrub", END)
graph = builder.compile()
