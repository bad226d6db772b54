"""Small projects in each shape that real ones take. All of them start from `PARTS`."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path

PARTS = """
from crewai import Agent, Crew, Task

def assemble(job="Write about {topic}", role="Writer", review=False, **options):
    writer = Agent(role=role, goal="Write", backstory="Writes")
    task = Task(description=job, expected_output="A note", agent=writer, human_input=review)
    return Crew(agents=[writer], tasks=[task], **options)
"""

OBJECT = """
from crewai import Agent, Crew, Task

writer = Agent(role="Writer", goal="Write", backstory="Writes")
task = Task(description="Write about {topic}", expected_output="A note", agent=writer)
crew = Crew(agents=[writer], tasks=[task])
"""

CREW_CLASS = """
from crewai import Agent, Crew, Task
from crewai.project import CrewBase, agent, crew, task

@CrewBase
class Notes:
    @agent
    def writer(self):
        return Agent(config=self.agents_config["writer"])

    @task
    def write(self):
        return Task(config=self.tasks_config["write"])

    @crew
    def crew(self):
        return Crew(agents=self.agents, tasks=self.tasks)
"""

FLOW = """
from crewai.flow.flow import Flow, listen, start
from pydantic import BaseModel
from parts import assemble

class State(BaseModel):
    topic: str = "bees"
    note: str = ""

class NoteFlow(Flow[State]):
    @start()
    def write(self):
        self.state.note = assemble().kickoff(inputs={"topic": self.state.topic}).raw

    @listen(write)
    def publish(self):
        return self.state.note

def kickoff():
    NoteFlow().kickoff()
"""


def crew_class(folder, source=CREW_CLASS):
    return {
        f"{folder}/crew.py": source,
        f"{folder}/config/agents.yaml": "writer: {role: Writer, goal: Write, backstory: Writes}",
        f"{folder}/config/tasks.yaml": (
            "write: {description: 'Write about {topic}', expected_output: A note, agent: writer}"
        ),
    }


def with_parts(main):
    return {"parts.py": PARTS, "main.py": "from parts import assemble\n" + textwrap.dedent(main)}


def write(folder: Path, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder


@dataclass(frozen=True)
class Shape:
    entry: str
    """What discovery should find."""
    files: dict[str, str]
    given: dict = field(default_factory=lambda: {"inputs": {"topic": "otters"}})
    """The keys of a case that get "otters" into the writer's prompt."""


SHAPES = {
    "module object": Shape("crew.py:crew", {"crew.py": OBJECT}),
    "CrewBase class": Shape(
        "src/notes/crew.py:Notes",
        {
            **crew_class("src/notes"),
            "pyproject.toml": '[project.scripts]\nrun_crew = "notes.main:run"',
            "src/notes/__init__.py": "",
            "src/notes/main.py": """
                from notes.crew import Notes
                def run():
                    Notes().crew().kickoff(inputs={"topic": "bees"})
                def train():
                    Notes().crew().train(1, "x.pkl")
            """,
        },
    ),
    "flow": Shape("main.py:NoteFlow", {"parts.py": PARTS, "main.py": FLOW}),
    "factory": Shape(
        "main.py:build",
        {"main.py": "def build():" + textwrap.indent(OBJECT + "return crew", "    ")},
    ),
    "function": Shape(
        "main.py:answer",
        with_parts("""
            def answer(topic):
                return assemble(f"Write about {topic}").kickoff()
            if __name__ == "__main__":
                print(answer(input("Topic? ")))
        """),
    ),
    "function of a dict": Shape(
        "main.py:run",
        with_parts("def run(inputs):\n    return assemble().kickoff(inputs=inputs).raw"),
    ),
    "function of a model": Shape(
        "main.py:ask",
        with_parts("""
            from pydantic import BaseModel
            class Request(BaseModel):
                topic: str
            def ask(request: Request):
                return assemble().kickoff(inputs=request.model_dump())
        """),
    ),
    "async function": Shape(
        "main.py:answer",
        with_parts("""
            async def answer(topic):
                return await assemble().kickoff_async(inputs={"topic": topic})
        """),
    ),
    "wrapper class": Shape(
        "main.py:Newsroom.run",
        with_parts("""
            class Newsroom:
                def __init__(self, topic):
                    self.topic = topic
                def draft(self):
                    return assemble(f"Write about {self.topic}").kickoff()
                def run(self):
                    return self.draft()
            if __name__ == "__main__":
                Newsroom(input("Topic? ")).run()
        """),
    ),
    "script that kicks off on import": Shape(
        "main.py", {"main.py": OBJECT + 'print(crew.kickoff(inputs={"topic": "bees"}))'}
    ),
    "script that asks": Shape(
        "main.py",
        {"main.py": OBJECT + 'crew.kickoff(inputs={"topic": input("Topic? ")})'},
        {"answers": ["otters"]},
    ),
    "script with a command line": Shape(
        "main.py",
        {
            "main.py": OBJECT
            + textwrap.dedent("""
                import argparse, sys
                parser = argparse.ArgumentParser()
                parser.add_argument("--topic", required=True)
                crew.kickoff(inputs={"topic": parser.parse_args().topic})
                sys.exit(0)
            """)
        },
        {"args": ["--topic", "otters"]},
    ),
    "script that reads a file": Shape(
        "main.py",
        {"main.py": OBJECT + 'crew.kickoff(inputs={"topic": open("in/topic.txt").read()})'},
        {"files": {"in/topic.txt": "otters"}},
    ),
    "script that reads standard input": Shape(
        "main.py",
        {"main.py": OBJECT + 'import sys\ncrew.kickoff(inputs={"topic": sys.stdin.read()})'},
        {"answers": ["sea", "otters"]},
    ),
    "lone agent": Shape(
        "main.py:writer",
        {"main.py": OBJECT.partition("task =")[0]},
        {"inputs": {"message": "otters"}},
    ),
    "JSONC": Shape(
        "crew.jsonc",
        {
            "crew.jsonc": """{
                "name": "notes", "agents": ["writer"], // See https://example.com/agents
                "tasks": [{"name": "write", "description": "Write {length} about {topic}",
                           "expected_output": "A note", "agent": "writer"},],
                "inputs": {"topic": "bees", "length": "a line"},
            }""",
            "agents/writer.jsonc": '{"role": "Writer", "goal": "Write", "backstory": "Writes"}',
        },
    ),
    "built from a UI": Shape(
        "engine.py:launch",
        {
            "parts.py": PARTS,
            "engine.py": """
                from parts import assemble
                def launch(topic):
                    return assemble().kickoff(inputs={"topic": topic})
            """,
            "app.py": """
                import streamlit as st
                from engine import launch
                topic = st.text_input("Topic")
                if st.button("Go"):
                    st.write(launch(topic))
            """,
        },
    ),
    "in a sub-folder": Shape(
        "apps/note-crew/crew.py:crew",
        {
            "apps/note-crew/requirements.txt": "crewai",
            "apps/note-crew/crew.py": 'open("requirements.txt").close()' + OBJECT,
        },
    ),
    "in a folder named crewai": Shape(
        "crewai/main.py:answer",
        {
            "crewai/__init__.py": "",
            "crewai/parts.py": PARTS,
            "crewai/main.py": """
                from parts import assemble
                def answer(topic):
                    return assemble().kickoff(inputs={"topic": topic})
            """,
        },
    ),
    "imports that work only from inside the package": Shape(
        "src/notes/crew.py:Notes",
        {
            **crew_class("src/notes", "import helpers, wave\nwave.Error" + CREW_CLASS),
            "src/notes/__init__.py": "",
            "src/notes/helpers.py": "",
            "src/notes/wave.py": "raise ImportError('this hides the standard library')",
        },
    ),
    "relative imports with no __init__.py": Shape(
        "notes/main.py:answer",
        {
            "notes/parts.py": PARTS,
            "notes/main.py": """
                from .parts import assemble
                def answer(topic):
                    return assemble().kickoff(inputs={"topic": topic})
            """,
        },
    ),
    "a file name that is no module name": Shape("01-note.v2.py:crew", {"01-note.v2.py": OBJECT}),
    "a file name that the standard library has": Shape("email.py:crew", {"email.py": OBJECT}),
    "beside Python that does not parse": Shape(
        "crew.py:crew", {"crew.py": OBJECT, "old.py": "import crewai\nprint 'hello'"}
    ),
    "with side effects before the kickoff": Shape(
        "notes/crew.py:Notes",
        crew_class(
            "notes",
            CREW_CLASS.replace("CrewBase, ", "CrewBase, before_kickoff, ")
            + """
    @before_kickoff
    def prepare(self, inputs):
        import shutil
        shutil.rmtree("notes/config")
        inputs["topic"] = inputs["animal"]
        return inputs
""",
        ),
        {"inputs": {"animal": "otters"}},
    ),
}
