import pytest

from evaluator.errors import BadUsage
from evaluator.project.locate import locate
from evaluator.trace import Member
from tests.support.projects import FLOW, OBJECT, PARTS, SHAPES, crew_class, with_parts, write


def refusal(folder, crew=None):
    with pytest.raises(BadUsage) as caught:
        locate(folder, crew)
    return str(caught.value)


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_discovered(tmp_path, name):
    assert locate(write(tmp_path, SHAPES[name].files), None).entry == SHAPES[name].entry


def test_the_project_is_read_and_never_run(tmp_path):
    mark = tmp_path / "ran"
    write(tmp_path, {"crew.py": f"open({str(mark)!r}, 'w')" + OBJECT})
    assert locate(tmp_path, None).entry == "crew.py:crew"
    assert not mark.exists()


def test_a_launcher_that_prepares_objects_is_kept(tmp_path):
    source = """
        def answer(store):
            return assemble(store.read()).kickoff()
        def main():
            store = open("notes.txt")
            answer(store)
    """
    assert locate(write(tmp_path, with_parts(source)), None).entry == "main.py:main"


def test_routes_and_pages_that_start_one_crew_count_as_that_crew(tmp_path):
    routes = """
        from fastapi import FastAPI
        from crew import crew
        app = FastAPI()
        @app.get("/short")
        def short(topic): return crew.kickoff({"topic": topic})
        @app.get("/long")
        def long(topic): return crew.kickoff({"topic": topic * 2})
    """
    page = """
        import streamlit as st
        from api import long, short
        @st.cache_data
        def summary(topic): return short(topic)
        @st.cache_data
        def report(topic): return long(topic)
        st.write(summary("bees"), report("bees"))
    """
    for files in ({"crew.py": OBJECT, "api.py": routes}, {"app.py": page}):
        assert locate(write(tmp_path, files), None).entry == "crew.py:crew"


def test_code_that_runs_two_crews_is_the_entry(tmp_path):
    main = """
        from a.crew import Notes
        from b import crew as other
        def run():
            Notes().crew().kickoff()
            other.Notes().crew().kickoff()
    """
    write(tmp_path, {**crew_class("a"), **crew_class("b"), "main.py": main})
    assert locate(tmp_path, None).entry == "main.py:run"


def test_the_script_that_crewai_run_calls_outranks_a_leftover_crew(tmp_path):
    manifest = '[project.scripts]\nkickoff = "main:kickoff"'
    write(tmp_path, {"parts.py": PARTS, "main.py": FLOW, "old.py": OBJECT})
    assert "2 ways" in refusal(tmp_path)
    assert locate(write(tmp_path, {"pyproject.toml": manifest}), None).entry == "main.py:NoteFlow"


def test_a_declarative_flow_outranks_the_crew_that_it_runs(tmp_path):
    flow = """
        schema: crewai.flow/v1
        methods:
          write: {start: true, do: {call: crew, from_declaration: crews/notes}}
    """
    files = {f"crews/notes/{name}": text for name, text in SHAPES["JSONC"].files.items()}
    project = locate(write(tmp_path, {"flow.yaml": flow, **files}), None)
    assert project.entry == "flow.yaml"
    assert {(m.kind, m.name) for m in project.members} == {("step", "write"), ("agent", "Writer")}


def test_four_projects_in_one_repository_are_listed_and_each_can_be_chosen(tmp_path):
    for name in "abcd":
        write(tmp_path / name, {"pyproject.toml": "", "crew.py": OBJECT})
    message = refusal(tmp_path)
    assert all(f"  {name}/crew.py:crew\n" in message for name in "abcd")
    assert "`crew: a/crew.py:crew`" in message
    project = locate(tmp_path, "c/crew.py:crew")
    assert (project.root, project.home) == (tmp_path, tmp_path / "c")
    assert locate(tmp_path / "d", None).root == tmp_path / "d"


def test_a_suite_in_a_folder_of_its_own_finds_the_project_around_it(tmp_path):
    write(tmp_path, {".git/HEAD": "", "requirements.txt": "", "crew.py": OBJECT, "evals/a": ""})
    for crew in (None, "../crew.py:crew", "crew:crew"):
        project = locate(tmp_path / "evals", crew)
        assert (project.root, project.home, project.entry) == (tmp_path, tmp_path, "crew.py:crew")


def test_tests_environments_and_other_libraries_are_no_candidates(tmp_path):
    others = ("tests/helper.py", "test_crew.py", "env/lib/crew.py")
    write(tmp_path, {"env/pyvenv.cfg": "", **dict.fromkeys(others, OBJECT)})
    write(tmp_path, {"ship.py": "import crewai\nfrom navy import Crew\ncrew = Crew()"})
    assert "No crew, flow or agent was found" in refusal(tmp_path)


def test_a_file_that_does_not_parse_is_named_when_nothing_is_found(tmp_path):
    write(tmp_path, {"crew.py": OBJECT + "def ("})
    assert "crew.py, which is not valid Python" in refusal(tmp_path)
    assert locate(tmp_path, "crew.py:crew").entry == "crew.py:crew"


def test_a_project_that_only_mentions_crewai_is_told_so(tmp_path):
    write(tmp_path, {"dashboard.py": "import crewai_notes\ndef ("})
    assert "No Python file there imports CrewAI" in refusal(tmp_path)


def test_a_requirements_file_marks_its_folder_in_any_case(tmp_path):
    write(tmp_path, {"app/Requirements.txt": "crewai", "app/crew.py": OBJECT})
    assert locate(tmp_path, None).home == tmp_path / "app"


def test_a_function_that_draws_a_page_gives_way_to_what_its_button_starts(tmp_path):
    source = """
        import streamlit as st
        def answer(text):
            return assemble().kickoff()
        def main():
            if st.button("Go"):
                answer(st.file_uploader("Notes").read())
    """
    assert locate(write(tmp_path, with_parts(source)), None).entry == "main.py:answer"


def test_only_the_tools_of_crewai_tools_are_members(tmp_path):
    source = """
from crewai_tools import FileReadTool, MCPServerAdapter, tool
for tool in [FileReadTool(), *MCPServerAdapter({}).tools]:
    tool.invoke("")
"""
    members = locate(write(tmp_path, {"crew.py": source + OBJECT}), "crew.py:crew").members
    assert [member.name for member in members if member.kind == "tool"] == ["FileReadTool"]


def test_f_strings_of_a_newer_python_are_read(tmp_path):
    write(tmp_path, {"crew.py": OBJECT + 'print(f"{vars()["crew"]}")'})
    assert locate(tmp_path, None).entry == "crew.py:crew"


@pytest.mark.parametrize(
    ("crew", "advice"),
    [
        ("crew.py:Notes", "Use `src/notes/crew.py`."),
        ("src/notes/crew.py:Note", "Did you mean `Notes`?"),
        ("src/notes/crew.py:Notes.crews", "Did you mean `crew`?"),
        ("notes.crow:Notes", "Did you mean `notes.crew`?"),
        ("my crew", "neither a file nor a module"),
        ("src/notes/config/agents.yaml:writer", "Write `crew: src/notes/config/agents.yaml`"),
    ],
)
def test_a_wrong_key_is_refused_with_the_remedy(tmp_path, crew, advice):
    assert advice in refusal(write(tmp_path, SHAPES["CrewBase class"].files), crew)


def test_members_come_from_all_that_the_entry_imports(tmp_path):
    tools = """
        import crewai.tools as t
        from crewai_tools import SerperDevTool
        search = SerperDevTool()
        @t.tool("Look up")
        def look(): ...
        class Base(t.BaseTool):
            name: str = "Base"
        class Refund(Base):
            name: str = "Give a refund"
    """
    roles = 'from crewai import Agent\nAgent(role=f"{field} 研究员")'
    files = {
        "main.py": "import tools, roles, notes.crew" + FLOW,
        "unused.py": OBJECT.replace("Wr", "X"),
    }
    write(tmp_path, {**files, **crew_class("notes"), "tools.py": tools, "roles.py": roles})
    assert set(locate(tmp_path, "main.py:NoteFlow").members) == {
        Member(kind="step", name="write"),
        Member(kind="step", name="publish"),
        Member(kind="agent", name="Writer"),
        Member(kind="agent", name="{field} 研究员"),
        Member(kind="tool", name="SerperDevTool"),
        Member(kind="tool", name="Look up", aliases=("look",)),
        Member(kind="tool", name="Base", aliases=("Base",)),
        Member(kind="tool", name="Give a refund", aliases=("Refund",)),
    }
