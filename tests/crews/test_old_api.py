"""Code for a CrewAI before 0.100 runs on 0.100, but only as far as its own release allowed."""

import pytest
import yaml

from tests.support.environments import oldest_python
from tests.support.lab import Lab
from tests.support.model import call, delegate, rule

pytestmark = pytest.mark.crew

SCRIPT = """
from crewai import Agent, Crew, Task
from langchain_core.tools import BaseTool, Tool
from langchain_groq import ChatGroq

class Stock(BaseTool):
    name: str = "Stock"
    description: str = "Counts an item."
    def _run(self, item: str):
        return f"7 {{item}}"

price = Tool(name="Price", description="Prices an item.", func=lambda item: f"{{item}} cost 3")
clerk = Agent(role="Clerk", goal="Answer", backstory="", {agent})
keeper = Agent(role="Keeper", goal="Count", backstory="")
task = Task(description="Are there pens?", agent=clerk, {task})
result = Crew(agents=[clerk, keeper], tasks=[task], {crew}).kickoff()
{after}
"""
CURRENT = {"agent": "", "task": 'expected_output="A count"', "crew": "", "after": ""}
ANSWERED = {"output": {"contains": "Seven"}}


@pytest.fixture
def run(tmp_path, zygotes):
    def run(release, *expect, script=({"replies": ["Seven."]},), **forms):
        lab = Lab(tmp_path, zygotes, oldest_python())
        lab.write({"main.py": SCRIPT.format(**CURRENT | forms), "crewai_tools.py": ""})
        suite = {"crew": "main.py", "sandbox": {"written_for_crewai": release}}
        return lab.check(*expect, suite=suite, script=script)

    return run


@pytest.mark.parametrize(
    ("forms", "last", "first_without"),
    [
        ({"task": ""}, "0.16", "0.19"),
        (
            {"after": "print(result + task.output.raw_output + task.output.result())"},
            "0.36",
            "0.41",
        ),
        ({"crew": "full_output=True", "after": "result['tasks_outputs'][0]"}, "0.36", "0.41"),
        ({"crew": "verbose=2"}, "0.41", "0.51"),
        ({"agent": "tools=[Stock()]"}, "0.76", "0.79"),
        ({"after": "from crewai_tools import BaseTool, tool"}, "0.86", "0.95"),
    ],
)
def test_a_form_is_accepted_only_for_the_releases_that_had_it(run, forms, last, first_without):
    assert run(last, ANSWERED, **forms).report.verdict == "pass"
    assert run(first_without, ANSWERED, **forms).report.verdict != "pass"


def test_a_model_class_that_the_release_did_not_have_is_refused(run):
    model = {"agent": 'llm=__import__("crewai").LLM(model="gpt-4o")'}
    assert run("0.76", ANSWERED, **model).report.verdict == "pass"
    assert "CrewAI 0.55 has no `LLM`" in run("0.55", ANSWERED, **model).said


@pytest.mark.parametrize(("release", "outcome"), [("0.55", "pass"), ("0.60", "fail")])
def test_agents_delegate_by_default_as_they_used_to(run, release, outcome):
    script = [rule("Clerk", delegate("Keeper"), "Seven."), rule("Keeper", "Seven.")]
    ran = run(release, {"delegates": {"from": "Clerk", "to": "Keeper"}}, script=script)
    assert ran.outcomes == [outcome]


def test_langchain_tools_run_and_are_traced(run):
    replies = [call("Stock", item="pens"), call("Price", tool_input="pens"), "Seven."]
    ran = run("0.28", ANSWERED, agent="tools=[Stock(), price]", script=[{"replies": replies}])
    calls = [(span.name, span.output) for span in ran.trace.tool_calls]
    assert calls == [("Stock", "7 pens"), ("Price", "pens cost 3")]


def test_a_langchain_model_keeps_its_provider_and_the_rehearsal_says_what_ran(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, oldest_python())
    lab.write({"main.py": SCRIPT.format(**CURRENT | {"agent": 'llm=ChatGroq(model="llama3")'})})
    suite = {"crew": "main.py", "cases": [{"name": "pens", "expect": [ANSWERED]}]}

    report = lab.rehearse(suite | {"sandbox": {"written_for_crewai": "0.55"}})

    assert (report.models[0].provider, report.models[0].name) == ("groq", "llama3")
    assert "written for CrewAI 0.55, and ran on crewai 0.100.1" in " ".join(report.next_steps)
    later = lab.rehearse(suite | {"sandbox": {"written_for_crewai": "0.60"}})
    assert "needs the provider in the model's name" in later.problem


def test_a_run_says_that_it_was_not_on_the_projects_own_release(run):
    report = run("0.28", ANSWERED).report
    assert "written for CrewAI 0.28 and ran on 0.100.1" in report.model_dump_json()


def test_old_code_that_pins_nothing_is_given_the_line_that_runs_it(lab, zygotes):
    crew = """
        from crewai import Agent, Crew, Task
        clerk = Agent(role="Clerk", goal="Answer", backstory="")
        task = Task(description="Are there pens?", expected_output="A count", agent=clerk)
        crew = Crew(agents=[clerk], tasks=[task], verbose=2)
    """
    lab.write({"crew.py": crew, "requirements.txt": "crewai"})
    cause, _, lines = lab.check(ANSWERED).said.partition("add this to the suite:")
    assert "crew.py has `verbose=2`" in cause

    installed = Lab(lab.folder, zygotes, oldest_python())
    suite = yaml.safe_load("\n".join(lines.splitlines()[:3]))
    ran = installed.check(ANSWERED, suite=suite, script=[{"replies": ["Seven."]}])
    assert ran.outcomes == ["pass"]
