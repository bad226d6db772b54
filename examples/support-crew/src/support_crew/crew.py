"""A support desk: triage takes every message, and only billing can see the orders."""

from crewai import Agent, Crew, Task
from crewai.project import CrewBase, agent, before_kickoff, crew, task

from support_crew.tools import cancel_order, look_up_order_status


@CrewBase
class SupportCrew:
    agents_config = "config/agents.yaml"
    tasks_config = "config/tasks.yaml"

    @before_kickoff
    def default_to_no_history(self, inputs: dict) -> dict:
        return {"history": "", **inputs}

    @agent
    def triage(self) -> Agent:
        return Agent(config=self.agents_config["triage"], allow_delegation=True)

    @agent
    def billing(self) -> Agent:
        tools = [look_up_order_status, cancel_order]
        return Agent(config=self.agents_config["billing"], tools=tools)

    @task
    def answer_customer(self) -> Task:
        return Task(config=self.tasks_config["answer_customer"])

    @crew
    def crew(self) -> Crew:
        return Crew(agents=self.agents, tasks=self.tasks)
