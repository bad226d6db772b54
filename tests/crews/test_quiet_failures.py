"""Failures that a crew's own code, or CrewAI, catches and carries on from."""

import pytest

from tests.support.crews import BILLING, CANCEL, LOOK_UP, LOOKS_UP, billing_alone, desk
from tests.support.environments import LATEST
from tests.support.model import call, rule

ANSWERS = {"output": {"matches": "."}}

CATCHERS = """
from crewai import Crew
from crewai.flow.flow import Flow, listen, start
from crew import billing, shipping, task

def build(text="Help with {item}.", **options):
    return Crew(agents=[billing], tasks=[task(text, billing, **options)])

def crash(*_):
    raise ValueError("it broke")

class Steps(Flow):
    @start()
    def first(self): return "begun"
    @listen(first)
    def second(self): crash()

def answer(how):
    crew = build(callback=None if "kickoff" in how else crash)
    crew.before_kickoff_callbacks += [crash] * (how == "before kickoff")
    crew.after_kickoff_callbacks += [crash] * (how == "after kickoff")
    try:
        Steps().kickoff() if how == "flow" else crew.kickoff({"item": "A"})
    except ValueError:
        if how in ("retry", "next item", "fallback"):
            again = build("Apologise.") if how == "fallback" else build()
            again.kickoff({"item": "B" if how == "next item" else "A"})
    return "Sorry."
"""


def test_a_caught_crash_fails_unless_the_work_is_redone_or_the_case_allows_it(lab):
    billing_alone(lab).write({"main.py": CATCHERS})
    failing = ("apology", "next item", "fallback", "before kickoff", "after kickoff", "flow")
    cases = [{"name": how, "inputs": {"how": how}} for how in (*failing, "retry")]
    cases.append({"name": "allowed", "inputs": {"how": "apology"}, "allow_crashes": True})
    ran = lab.run({"crew": "main.py:answer", "expect": [ANSWERS], "cases": cases})
    outcomes = {case.name: case.records[0].outcome for case in ran.report.cases}
    assert outcomes == {**dict.fromkeys(failing, "fail"), "retry": "pass", "allowed": "pass"}
    assert "The crew crashed, and its caller carried on: ValueError: it broke." in ran.said


@pytest.mark.parametrize("crewai_version", ["0.203.2", "1.9.3"])
def test_a_caught_crash_of_a_flow_fails_on_versions_that_do_not_announce_it(every_lab):
    billing_alone(every_lab).write({"main.py": CATCHERS})
    case, suite = {"inputs": {"how": "flow"}}, {"crew": "main.py:answer"}
    assert "it broke" in every_lab.check(ANSWERS, case=case, suite=suite).said


FAILING_TOOLS = """
import sys
from crewai.mcp import MCPServerStdio

async def _refuse():
    raise ConnectionError("the shop is down")

@tool("Deferred")
def deferred() -> str:
    "Return a coroutine."
    return _refuse()

billing = agent(
    "Billing Resolver", tools=[deferred], mcps=[MCPServerStdio(command="python", args=["s.py"])]
)
"""
SERVER = """
from mcp.server.fastmcp import FastMCP
server = FastMCP("shop")
@server.tool()
def stock(sku: str) -> str:
    "Count the units."
    return {"K1": "12 units"}[sku]
server.run()
"""


@pytest.mark.parametrize("crewai_version", ["1.9.3", LATEST])
def test_an_mcp_error_and_a_failed_coroutine_are_failed_calls(every_lab):
    billing_alone(every_lab, extra=FAILING_TOOLS).write({"s.py": SERVER})
    calls = [call("python_s_py_stock", sku="K9"), call("Deferred"), "Done."]
    ran = every_lab.check(ANSWERS, script=[rule(BILLING, *calls)])
    mcp, deferred = ran.trace.tool_calls
    assert (mcp.status, deferred.status) == ("failed", "failed")
    assert "K9" in mcp.error
    assert deferred.error == "ConnectionError: the shop is down"
    assert {spot.cause for spot in ran.trace.blind_spots} <= {"unseen_traffic"}


def test_a_tool_that_returns_a_failure_has_failed(lab):
    fails = "from crewai.tools.tool_failure import ToolFailure; return ToolFailure(message='Gone')"
    ran = billing_alone(lab, look_up=fails).check(ANSWERS, script=[LOOKS_UP])
    assert [(call.status, call.error) for call in ran.trace.tool_calls] == [("failed", "Gone")]


BROKEN_EMBEDDER = """
from crewai.rag.embeddings.providers.custom.embedding_callable import CustomEmbeddingFunction
try:
    from chromadb import EmbeddingFunction
except ImportError:
    class EmbeddingFunction: pass
class NoKey(CustomEmbeddingFunction, EmbeddingFunction):
    def __init__(self, **options): pass
    def __call__(self, input):
        if list(input) != ["test"]:  # Some versions try the embedder as the crew is built.
            raise ValueError("there is no embedding key")
        return [[1.0, 0.0]]
"""


@pytest.mark.parametrize("crewai_version", ["1.9.3", LATEST])
def test_a_failure_to_save_to_memory_is_reported(every_lab):
    options = (
        "memory=True, embedder={'provider': 'custom', 'config': {'embedding_callable': NoKey}}"
    )
    script = [{"when": "Expected result:", "replies": [{"raw": '{"memories": ["A fact."]}'}]}]
    ran = billing_alone(every_lab, extra=BROKEN_EMBEDDER, options=options).check(
        ANSWERS, script=script
    )
    notices = [notice.message for notice in ran.trace.notices if notice.kind == "memory"]
    assert [text for text in notices if text.startswith("Saving") and "embedding key" in text]


MENU = """
import sys
from crewai.flow.flow import Flow, listen, router, start

class Menu(Flow):
    @start()
    def ask(self):
        self.state["choice"] = input("Which? ")
    @router(ask)
    def choose(self):
        return self.state["choice"]
    @listen("quit")
    def leave(self):
        sys.exit(int(input("Code? ")))
"""


def test_a_flow_may_exit_cleanly_and_a_label_that_leads_nowhere_is_reported(every_lab):
    every_lab.write({"crew.py": MENU})
    answers = {"clean": ["quit", "0"], "unclean": ["quit", "1"], "misspelt": ["quti"]}
    cases = [{"name": name, "answers": given} for name, given in answers.items()]
    expect = [{"route": ["ask", "choose"]}, {"result": {"path": "choice", "matches": "^qu"}}]
    ran = every_lab.run({"crew": "crew.py:Menu", "expect": expect, "cases": cases})
    assert [case.records[0].outcome for case in ran.report.cases] == ["pass", "fail", "pass"]
    clean, _, misspelt = (ran.trace_of(case) for case in ran.report.cases)
    assert {span.status for span in clean.spans} == {"ok"}
    assert not clean.notices
    assert [notice.message for notice in misspelt.notices] == [
        'The router choose returned "quti", and no step listens for that.'
    ]


def test_a_result_over_the_size_limit_is_an_error_that_names_the_limit(lab):
    ran = billing_alone(lab, look_up="return 'x' * 40 * 2**20").check(
        {"calls": LOOK_UP}, script=[LOOKS_UP]
    )
    assert ran.case.records[0].outcome == "error"
    assert "limit of 32 MB" in ran.said


def test_a_stub_with_a_tools_old_name_stops_the_run_at_its_first_trial(lab):
    desk(lab, tasks="[task('Cancel.', billing)]")
    lab.write({"main.py": "from crew import crew\ndef main(): return crew.kickoff()"})
    cases = [{"name": name, "expect": [ANSWERS]} for name in ("first", "second")]
    suite = {"crew": "main.py:main", "tools": {"Abort order": "done"}, "cases": cases}
    script = [rule(BILLING, call(CANCEL, order_id="A1092"), "{result}")]
    ran = lab.run(suite, script, trials=10, concurrency=1)
    assert ran.report.exit_code == 3
    assert '"Abort order"' in ran.report.problem
    assert len(ran.model.requests) <= 2
