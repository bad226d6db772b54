from evaluator.history.archive import Past
from evaluator.history.records import record_of, suite_of
from evaluator.history.review import Occasion, reviewed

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
    past = Past(runs=[record_of(before)], suite=suite_of(before))
    (case,) = reviewed(run("Be curt.", "What?"), past, Occasion(proposal=True)).cases
    assert (case.baseline.status, case.triage) == ("new failure", "regression")
    assert case.baseline.changes == ["Clerk's prompt"]
