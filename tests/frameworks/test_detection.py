"""Which framework a project uses, and where it starts, by reading alone."""

import pytest

from evaluator.errors import BadUsage
from evaluator.project.dependencies.inferred import infer
from evaluator.project.locate import locate, outline
from evaluator.worker.libraries import imported_libraries
from tests.support.needs import REPOSITORY


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


SDK = "from agents import Agent\n"
GRAPH = "from langgraph.graph import StateGraph\n"


@pytest.mark.parametrize(
    ("files", "libraries"),
    [
        ({"main.py": "import os, crewai as c"}, {"crewai"}),
        ({"main.py": "# import crewai\nimport crewai_notes\nfrom .agents import a"}, set()),
        ({"main.py": SDK, "agents.py": "class Agent: ..."}, set()),
        ({"main.py": SDK, "agents.py": "from crewai import (\n  Agent,\n)"}, {"crewai"}),
        ({"main.py": "from agents.one import a", "agents/one.py": ""}, set()),
        ({"main.py": "import langgraph", "langgraph.py": "a = 1"}, set()),
        ({"app/agents.py": SDK}, {"agents"}),
        ({"app/agents/__init__.py": '"Each Agent."', "app/agents/one.py": SDK}, {"agents"}),
        ({"langgraph/main.py": GRAPH}, {"langgraph"}),
        ({"langgraph/graph.py": GRAPH}, {"langgraph"}),
    ],
)
def test_a_project_s_own_module_is_no_framework(tmp_path, files, libraries):
    write(tmp_path, files)
    assert (
        imported_libraries(tmp_path, tmp_path.rglob("*.py"), ["crewai", "agents", "langgraph"])
        == libraries
    )


@pytest.mark.parametrize(
    ("example", "entry", "given", "first"),
    [
        ("support-langgraph", "desk.py:graph", "message", "support_triage_specialist"),
        ("support-openai-agents", "desk.py:triage", "message", "Support Triage Specialist"),
        ("support-autogen", "desk.py:team", "message", None),
        ("reports-langgraph", "langgraph.json:reports", "question", "validate"),
    ],
)
def test_each_example_is_found_and_outlined(example, entry, given, first):
    project = locate(REPOSITORY / "examples" / example, None)
    found = outline(project)
    assert (project.entry, list(found.inputs)) == (entry, [given])
    assert (found.route, found.models) == ((first,) if first else (), ("gpt-4o-mini",))


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (SDK + "a = Agent('a')\nb = Agent('b', handoffs=[a])\ndef main(): run(b)", "b"),
        (SDK + "a = Agent('a')\nb = Agent('b')\ndef main(): run(a); run(b)", "main"),
        (SDK + "def main():\n  run(Agent('a'))", "main"),
        ("from agents import *\na = Agent('a')", "a"),
        (GRAPH + "def build():\n  b = StateGraph(dict)\n  return b.compile()", "build"),
        (GRAPH + "def build(): return StateGraph(dict)\napp = build().compile()", "app"),
    ],
)
def test_the_outermost_object_is_the_entry_point(tmp_path, source, name):
    write(tmp_path, {"main.py": source})
    assert locate(tmp_path, None).entry == f"main.py:{name}"


@pytest.mark.parametrize("module", ["agents", "crewai"])
def test_a_local_file_named_after_a_framework_is_no_entry_point(tmp_path, module):
    uses = f"from {module} import Agent, Crew\ncrew = Crew(Agent())"
    write(tmp_path, {"main.py": uses, f"{module}.py": "class Agent: ...\nclass Crew: ..."})
    with pytest.raises(BadUsage, match="No Python file there imports"):
        locate(tmp_path, None)
    assert infer(tmp_path, []) == []


def test_one_of_several_listed_graphs_must_be_named(tmp_path):
    write(tmp_path, {"langgraph.json": '{"graphs": {"chat": "a.py:g", "mail": "b.py:g"}}'})
    for crew, advice in {
        None: ":chat",
        "langgraph.json": ":mail",
        "langgraph.json:mial": "mail",
    }.items():
        with pytest.raises(BadUsage, match=advice):
            locate(tmp_path, crew)


@pytest.mark.parametrize(
    ("source", "requirements"),
    [
        (SDK, ["openai-agents"]),
        (GRAPH + "import langchain_openai", ["langchain-openai", "langgraph"]),
        (
            "import autogen_agentchat\nfrom autogen_ext.models.openai import C",
            ["autogen-agentchat", "autogen-ext[openai]"],
        ),
    ],
)
def test_a_project_that_declares_nothing_gets_only_its_own_framework(
    tmp_path, source, requirements
):
    write(tmp_path, {"main.py": source})
    assert infer(tmp_path, []) == requirements


@pytest.mark.parametrize(
    ("source", "entry"),
    [
        ("a = Agent('a')\nprint(Runner.run_sync(a, 'Hi'))", "main.py"),
        ("async def main(): await Runner.run(Agent('a'), 'Hi')\nasyncio.run(main())", "main.py"),
        ("a = Agent('a')\ndef main(): Runner.run_sync(a, 'Hi')\nmain()", "main.py"),
        ("a = Agent('a')\nif __name__ == '__main__': Runner.run_sync(a, 'Hi')", "main.py:a"),
        ("a = Agent('a')\nsubprocess.run('ls')\nask = lambda q: Runner.run(a, q)", "main.py:a"),
    ],
)
def test_a_file_that_starts_a_run_when_it_is_imported_is_a_script(tmp_path, source, entry):
    write(tmp_path, {"main.py": SDK + source})
    project = locate(tmp_path, None)
    assert (project.entry, list(outline(project).inputs)) == (entry, ["message"])


def test_a_loop_s_variable_is_no_node(tmp_path):
    nodes = "def one(s): ...\nb = StateGraph(dict)\nb.add_node(one)\nfor f in more: b.add_node(f)"
    write(tmp_path, {"main.py": GRAPH + nodes})
    assert [member.name for member in locate(tmp_path, None).members] == ["one"]
