"""Four agents in a row. The benchmark edits the last one's backstory."""

from pathlib import Path

from crewai import Agent, Crew, Task

backstories = dict.fromkeys(("Reader", "Researcher", "Reviewer"), "Works with care.")
backstories["Writer"] = Path("last_backstory.txt").read_text()
agents = [Agent(role=role, goal="Help", backstory=text) for role, text in backstories.items()]
tasks = [Task(description="Do your part.", expected_output="Text", agent=each) for each in agents]
crew = Crew(agents=agents, tasks=tasks)
