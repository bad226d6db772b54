"""A support desk: triage takes every message, and only billing can see the orders."""

from crewai import Agent, Crew, Task
from crewai.project import CrewBase, agent, crew, task

from support_crew.tools import look_up_order_status


@CrewBase
class SupportCrew:
    agents_config = "config/agents.yaml"
    tasks_config = "config/tasks.yaml"

    @agent
    def triage(self) -> Agent:
        return Agent(config=self.agents_config["triage"], allow_delegation=True)

    @agent
    def billing(self) -> Agent:
        return Agent(config=self.agents_config["billing"], tools=[look_up_order_status])

    @task
    def answer_customer(self) -> Task:
        return Task(config=self.tasks_config["answer_customer"])

    @crew
    def crew(self) -> Crew:
        return Crew(agents=self.agents, tasks=self.tasks)
