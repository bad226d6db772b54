"""What `init` foresees about a first run: the entry point, packages, variables and a flow's end."""

import re

import pytest
from click.testing import CliRunner

from evaluator.cli import crewgate
from evaluator.suite import read_suite
from tests.support.projects import OBJECT, SHAPES, crew_class, with_parts
from tests.support.sandboxes import pyproject
from tests.support.starter import case, suite

MAILS = """
    import smtplib
    from notes.crew import Notes
    def announce(text):
        with smtplib.SMTP("mail.example") as server:
            server.sendmail("us@example.com", "all@example.com", text)
    def run(topic):
        announce(topic)
        return Notes().crew().kickoff({"topic": topic})
"""
ROUTE = """
    from fastapi import FastAPI
    from notes.crew import Notes
    app = FastAPI()
    @app.post("/notes")
    def run(request):
        return Notes().crew().kickoff({"topic": request.query_params["topic"]})
"""
VIEW = """
    from django.shortcuts import render
    from notes.crew import Notes
    def run(request):
        return render(request, "a.html", Notes().crew().kickoff({"topic": request.POST["t"]}))
    urlpatterns = [("notes/", run)]
"""


@pytest.mark.parametrize(
    ("launcher", "why"),
    [
        (MAILS, "calls `server.sendmail` (main.py, line 6)"),
        (ROUTE, "needs a web page or request"),
        (VIEW, "needs a web page or request"),
    ],
    ids=["mail", "route", "view"],
)
def test_the_crew_beneath_a_launcher_is_chosen_and_the_reason_given(init, tmp_path, launcher, why):
    said = init({**crew_class("notes"), "main.py": launcher}).stderr
    assert suite(tmp_path)["crew"] == "notes/crew.py:Notes"
    assert f"instead of main.py:run, which {why}" in said
    assert "Warning" not in said


def test_a_launcher_that_the_user_names_is_kept_with_a_warning(init, tmp_path):
    said = init({**crew_class("notes"), "main.py": MAILS}, "--crew", "main.py:run").stderr
    assert suite(tmp_path)["crew"] == "main.py:run"
    assert "Warning: main.py:run calls `server.sendmail` (main.py, line 6)" in said
    assert "Or name `notes/crew.py:Notes`" in said


@pytest.mark.parametrize(
    ("decorator", "warned"), [("", True), ("@tool('Post')", False)], ids=["helper", "tool"]
)
def test_only_a_side_effect_that_no_stub_can_replace_is_warned_of(init, decorator, warned):
    source = f"""
        import httpx
        from crewai import Agent, Crew, Task
        from crewai.tools import tool
        {decorator}
        def post(text):
            client = httpx.Client()
            client.post("https://hooks.example", json=text)
        crew = Crew(agents=[Agent(role="Writer")], tasks=[Task(description="Go", callback=post)])
    """
    assert ("calls `client.post` (crew.py, line 8)" in init({"crew.py": source}).stderr) == warned


PAGE = """
import streamlit as st
from crewai import Agent, Crew
def main():
    key = st.sidebar.text_input("Your key", type="password")
    if st.button("Clear"):
        st.text_input("Why?")
    if key:
        topic, tone = st.text_area("Topic "), st.text_input("Tone", "dry", key="tone")
        notes = st.file_uploader("Notes", type=["pdf"])
        go = st.button("Go")
        if go and topic:
            crew = Crew(agents=[Agent(role="Writer")])
            crew.kickoff()
if __name__ == "__main__":
    main()
"""


def test_a_page_gets_the_inputs_and_the_click_that_start_its_crew(init, tmp_path):
    assert "web page" not in init({"app.py": PAGE}).stderr
    written = suite(tmp_path)
    assert written["crew"] == "app.py"
    assert written["cases"][0]["files"] == {"example.pdf": "TODO a real file"}
    assert written["cases"][0]["inputs"] == {
        "Your key": "sk-placeholder",
        "Topic": "TODO a real Topic",
        "tone": "dry",
        "Notes": "example.pdf",
        "Go": True,
    }


def test_a_crew_that_exists_only_after_a_click_is_started_through_its_page(init, tmp_path):
    source = """
        import streamlit as st
        from crewai import Agent, Crew
        if st.button("Go"):
            crew = Crew(agents=[Agent(role="Writer")])
            crew.kickoff()
    """
    init({"app.py": source})
    assert suite(tmp_path)["crew"] == "app.py"
    said = init({}, "--crew=app.py:crew", "-c", "other.yaml").stderr
    assert "app.py:crew is part of a web page" in said


@pytest.mark.parametrize(
    ("code", "pin", "release"),
    [
        ('Task(description="Go")', "", "0.16"),
        ("Crew(verbose=2)", "", "0.36"),
        ('Agent(llm=ChatGroq(model="llama3"))', "", "0.55"),
        ('Agent(llm=ChatGroq(model="groq/llama3"))', ">=0.30", "0.76"),
        ("from crewai_tools import BaseTool", "", "0.76"),
        ("Crew(verbose=2)", ">=1", None),
        ("from crewai.llms.base_llm import BaseLLM\nAgent(llm=Wrapper(ChatGroq()))", "", None),
        ('Crew(verbose=True, tasks=[Task(description="Go", **settings)])', "", None),
        ('ChatGroq(model="llama3").invoke("Hello")', "", None),
    ],
)
def test_old_code_that_pins_no_old_release_is_pointed_out(init, tmp_path, code, pin, release):
    source = f"from crewai import Agent, Crew, Task\nfrom langchain_groq import ChatGroq\n{code}"
    said = init({"main.py": source, "requirements.txt": f"crewai{pin}"}, "--crew=main.py").stderr
    assert re.findall(r'written_for_crewai: "(.*)"', said) == [release] * bool(release)
    assert "written_for_crewai" not in suite(tmp_path).get("sandbox", {})


def test_a_definition_that_a_flow_loads_is_not_a_second_entry_point(init, tmp_path):
    flow = """
        from crewai.flow import Flow, start
        from crewai.project import load_crew
        class Notes(Flow):
            @start()
            def write(self):
                return load_crew("crew.jsonc")[0].kickoff()
    """
    init({**SHAPES["JSONC"].files, "pyproject.toml": "", "main.py": flow})
    assert suite(tmp_path)["crew"] == "main.py:Notes"


def test_variables_are_found_without_a_secret_name_and_behind_sys_path(init, tmp_path):
    crew = """
import os, sys
from pathlib import Path
SHARED = Path(__file__).parent.parent / "lib"
sys.path.append(str(SHARED / "shared"))
import config
os.getenv("REGION"), os.getenv("LEVEL", "info"), os.environ.get("TONE") or "dry"
"""
    files = {
        "app/crew.py": crew + OBJECT,
        "lib/shared/config.py": "import os\nos.getenv('SHOP_URL')",
        ".env.example": "REGION=eu",
    }
    assert "The crew reads REGION and SHOP_URL." in init(files).stderr
    assert "#   - REGION: eu\n#   - SHOP_URL\n" in (tmp_path / "crewgate.yaml").read_text()


GEMINI = OBJECT.replace("goal=", 'llm="gemini/flash", goal=')


@pytest.mark.parametrize(
    ("files", "sandbox"),
    [
        ({"crew.py": GEMINI, "requirements.txt": "crewai"}, {"packages": ["crewai[google-genai]"]}),
        ({"crew.py": GEMINI, "requirements.txt": "crewai[google-genai]"}, None),
        ({"crew.py": GEMINI, "requirements.txt": "crewai<1"}, None),
        ({"crew.py": GEMINI}, None),
        (
            {"crew.py": "import bs4, docx, os" + OBJECT, "requirements.txt": "crewai"},
            {"packages": ["python-docx"]},
        ),
        ({"crew.py": "try: import docx\nexcept: ..." + OBJECT, "requirements.txt": "crewai"}, None),
        (
            {
                "crew.py": "import shop_client, pandas" + OBJECT,
                "pyproject.toml": pyproject("crewai"),
                "requirements.txt": "crewai\nshop-client\npandas",
            },
            {"requirements": ["requirements.txt"]},
        ),
        (
            {
                "crew.py": "import pypdf" + OBJECT,
                "pyproject.toml": pyproject("crewai", more='optional-dependencies.pdf = ["pypdf"]'),
            },
            {"extras": ["pdf"]},
        ),
    ],
)
def test_what_the_code_needs_and_would_not_get_is_added(init, tmp_path, files, sandbox):
    init(files)
    assert suite(tmp_path).get("sandbox") == sandbox
    assert read_suite(tmp_path).cases


BRANCHES = """
    from crewai.flow.flow import Flow, and_, listen, router, start
    class Desk(Flow):
        @start()
        def read(self): ...
        @listen(read)
        def log(self): ...
        @router(read)
        def sort(self):
            return self.state.get("kind", "refund")
        @listen("refund")
        def check(self): ...
        @listen(check)
        def pay(self):
            return "Paid."
        @listen("question")
        def look_up(self):
            return "Found."
        @listen(and_(look_up, check))
        def reply(self): ...
"""


def test_the_suite_of_a_branching_flow_fails_when_the_flow_stalls(init, lab):
    init({"main.py": BRANCHES})
    first = case(lab.folder)
    cases = [
        {**first, "name": kind, "inputs": {"kind": kind}}
        for kind in ("refund", "Refund", "question")
    ]
    report = lab.run({**suite(lab.folder), "cases": cases}).report
    assert [each.verdict for each in report.cases] == ["pass", "fail", "fail"]
    assert "to include pay or reply" in report.cases[1].failures[0].message


def test_a_declared_flow_gets_the_same_checks(init, tmp_path):
    flow = """
        schema: crewai.flow/v1
        methods:
          read: {start: true}
          fetch: {start: true}
          sort: {listen: {and: [read, fetch]}, router: true, emit: [good, bad]}
          publish: {listen: good}
          fix: {listen: {or: [bad]}}
          file: {listen: fix}
    """
    init({"flow.yaml": flow})
    assert case(tmp_path)["expect"][:3] == [
        {"route": ["read", "sort"]},
        {"route": {"includes": ["fetch"]}},
        {"route": {"includes_any": ["publish", "file"]}},
    ]


def validate(*flags):
    return CliRunner().invoke(crewgate, ["validate", *flags])


def test_validate_knows_the_default_manager_of_a_script(init):
    script = OBJECT.replace("tasks=", 'process="hierarchical", tasks=') + "crew.kickoff()"
    init({"main.py": script})
    assert "Warning" not in validate().output


@pytest.mark.parametrize(
    ("source", "warned"),
    [("from crewai_tools import MCPServerAdapter", False), ("import mcp", False), ("", True)],
)
def test_validate_does_not_doubt_a_tool_that_a_server_may_supply(init, source, warned):
    checks = "cases: [{name: a, expect: [calls: search_docs]}]"
    init({"crew.py": source + OBJECT, "crewgate.yaml": checks})
    assert ("no tool called" in validate().output) == warned


def test_validate_checks_every_suite_that_it_is_given(init):
    good = "cases: [{name: a, expect: [output: {contains: b}]}]"
    init(
        {**with_parts("crew = assemble()"), "a.yaml": good, "b.yaml": good, "bad.yaml": "cases: 1"}
    )
    both = validate("-c", "a.yaml", "-c", "b.yaml")
    assert (both.exit_code, both.output.count("is valid")) == (0, 2)
    one = validate("-c", "bad.yaml", "-c", "a.yaml")
    assert one.exit_code == 2
    assert "bad.yaml is not valid" in one.output
    assert "a.yaml is valid" in one.output


def test_a_command_that_takes_one_suite_refuses_two():
    result = CliRunner().invoke(crewgate, ["run", "-c", "a.yaml", "-c", "b.yaml"])
    assert result.exit_code == 2
    assert "one suite at a time" in result.output


def test_the_first_option_of_a_required_group_is_given(init, tmp_path):
    main = """
import argparse
from crew import crew
def main():
    source = argparse.ArgumentParser().add_mutually_exclusive_group(required=True)
    source.add_argument("-c", "--config")
    source.add_argument("--name")
    crew.kickoff()
"""
    init({"crew.py": OBJECT, "main.py": main}, "--crew=main.py:main")
    assert suite(tmp_path)["cases"][0]["args"] == ["--config", "TODO <config>"]
