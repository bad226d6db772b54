import pytest

from evaluator.history.archive import History
from evaluator.history.records import run_record_of, suite_record_of
from evaluator.history.trigger import Trigger
from evaluator.verdicts.review import reviewed
from tests.support.crews import TRIAGE, desk

CREW = """
from crewai import Agent, Crew, Task

clerk = Agent(role="Clerk", goal="{goal}", backstory="Patient.", llm="gpt-4o-mini")
task = Task(description="Greet the customer.", expected_output="A greeting.", agent=clerk)
crew = Crew(agents=[clerk], tasks=[task])
"""


def test_an_edited_prompt_is_named_beside_the_regression_of_a_real_crew(lab):
    def run(goal, answer):
        lab.write({"crew.py": CREW.format(goal=goal)})
        return lab.check({"output": {"contains": "hello"}}, script=[{"replies": [answer]}]).report

    before = run("Be kind.", "Hello.")
    past = History(runs=[run_record_of(before)], suite=suite_record_of(before))
    (case,) = reviewed(run("Be curt.", "What?"), past, Trigger(proposal=True)).cases
    assert (case.baseline.status, case.triage) == ("new failure", "regression")
    assert case.baseline.changes == ["Clerk's prompt"]


def test_an_agent_that_may_no_longer_delegate_is_named(lab):
    def run(answer, **changes):
        script = [{"replies": [answer]}]
        return desk(lab, **changes).check({"output": {"contains": "hello"}}, script=script).report

    before, after = run("Hello."), run("What?", extra="triage.allow_delegation = False")
    past = History(runs=[run_record_of(before)], suite=suite_record_of(before))
    (case,) = reviewed(after, past, Trigger(proposal=True)).cases
    assert case.baseline.changes == [f"{TRIAGE}'s right to delegate"]


@pytest.mark.parametrize("edit", ["billing", "triage, context=[]"])
def test_a_task_that_is_wired_differently_is_named(lab, edit):
    def run(wiring, answer):
        tasks = f'[task("Read.", billing), task("Greet.", {wiring}, name="greet")]'
        script = [{"replies": [answer]}]
        return desk(lab, tasks=tasks).check({"output": {"contains": "hello"}}, script=script).report

    before = run("triage", "Hello.")
    past = History(runs=[run_record_of(before)], suite=suite_record_of(before))
    (case,) = reviewed(run(edit, "What?"), past, Trigger(proposal=True)).cases
    assert case.baseline.changes == ["the agent or context of task greet"]
