"""A crew behind a Streamlit page is started as a person would start it."""

import textwrap

import pytest

from tests.support.environments import oldest_python
from tests.support.lab import Lab

pytestmark = pytest.mark.crew

WRITE = """
import streamlit as st
from crewai import Agent, Crew, Task
def write(brief, **inputs):
    writer = Agent(role="Writer", goal="Write", backstory="")
    task = Task(description=f"Write about {brief}.", expected_output="A line", agent=writer)
    st.write(Crew(agents=[writer], tasks=[task]).kickoff(inputs or None).raw)
"""
BUTTON = """
topic = st.text_input("Topic")
if st.button("Go"):
    if not topic:
        st.warning("Give a topic.")
        st.stop()
    write(topic)
"""
WITH_A_DEFAULT = "write(st.text_input('Topic', 'bees'), tone='warm')"
BUTTON_OUTSIDE_THE_FORM = """
with st.form("brief"):
    topic = st.text_input("Topic")
    st.form_submit_button("Save")
if st.button("Go") and topic:
    write(topic)
"""


@pytest.fixture
def visit(tmp_path, zygotes):
    def visit(page, inputs, told="bees", env=(), **case):
        lab = Lab(tmp_path, zygotes, oldest_python())
        lab.write({"app.py": WRITE + textwrap.dedent(page)})
        return lab.check(
            {"receives": {"agent": "Writer", "text": f"about {told}."}},
            {"output": {"contains": "Buzz"}},
            case={"inputs": inputs, **case},
            suite={"crew": "app.py", "env": list(env)},
            script=[{"replies": ["Buzz."]}],
        )

    return visit


def test_fields_are_filled_in_before_a_click_whatever_their_order(visit):
    ran = visit(BUTTON, {"Go": True, "Topic": "bees"})
    assert (ran.outcomes, len(ran.trace.model_calls)) == (["pass", "pass"], 1)


def test_a_form_a_callback_session_state_and_a_rerun(visit):
    page = """
        if "brief" in st.session_state:
            write(st.session_state.brief)
        elif st.sidebar.text_input("Key", type="password"):
            with st.form("brief_form"):
                st.selectbox("Kind", ["wasps", "bees"], key="kind")
                count = st.number_input("Count", value=1)
                remember = lambda: st.session_state.update(chosen=st.session_state.kind)
                if st.form_submit_button("Go", on_click=remember):
                    st.session_state.brief = f"{count + 1} {st.session_state.chosen}"
                    st.rerun()
    """
    ran = visit(page, {"Key": "x", "kind": "bees", "Count": "2", "Go": True}, told="3 bees")
    assert ran.outcomes == ["pass", "pass"]


def test_an_upload_a_chat_message_and_a_secret(visit):
    page = """
        notes = st.sidebar.file_uploader("Notes")
        if said := st.chat_input():
            write(f"{said} {notes.read().decode()} {st.secrets['PLACE']}")
    """
    inputs, told = {"Notes": "notes.txt", "message": "bees"}, "bees in Évora"
    ran = visit(page, inputs, told, env=[{"PLACE": "Évora"}], files={"notes.txt": "in"})
    assert ran.outcomes == ["pass", "pass"]
    assert "the file notes.txt, which the project does not have" in visit(page, inputs).said


@pytest.mark.parametrize(
    ("page", "inputs", "said"),
    [
        (BUTTON, {"Topic": "bees"}, "To click `Go`, give it the value `true`"),
        (BUTTON, {"Topic": "bees", "Go": False}, "started no crew"),
        (
            BUTTON,
            {"Topik": "bees", "Go": True},
            "Give a topic. It has no field or button named `Topik`",
        ),
        (BUTTON, {"Topic": "bees", "Tone": "dry", "Go": True}, "Nothing read `Tone`"),
        (WITH_A_DEFAULT, {"Topik": "ants", "tone": "dry"}, "Nothing read `Topik` from"),
        (BUTTON_OUTSIDE_THE_FORM, {"Topic": "bees", "Go": True}, "`Topic` could not be entered"),
        (
            "if st.file_uploader('Notes', disabled=True): write('bees')",
            {"Notes": "app.py"},
            "started no crew",
        ),
        ("st.radio('Kind', ['bees'])", {"Kind": "ants"}, "does not fit its field"),
        ("if st.button('Go', disabled=True): write('bees')", {"Go": True}, "started no crew"),
        ("1 / 0", {}, "ZeroDivisionError: division by zero. See app.py, line 8."),
    ],
)
def test_a_page_that_does_not_start_as_the_case_says_is_an_error(visit, page, inputs, said):
    ran = visit(page, inputs)
    assert ran.report.verdict == "error"
    assert said in ran.said


@pytest.mark.parametrize(
    "page",
    [
        "if st.button('Go'): write('bees'); 1 / 0",
        "st.button('Go', on_click=lambda: (write('bees'), 1 / 0))",
        "try: st.button('Go') and (write('bees'), 1 / 0)\nexcept Exception: st.error('Sorry.')",
        "try: st.button('Go') and (write('bees'), 1 / 0)\nexcept Exception: st.sidebar.error(0)",
    ],
)
def test_an_error_that_the_page_would_only_display_fails_the_trial(visit, page):
    ran = visit(page, {"Go": True})
    assert ran.report.verdict == "fail"
    assert "division by zero" in ran.said


def test_a_red_box_is_not_a_crash_and_a_kickoff_gets_the_other_inputs(visit):
    page = """
        try: open("logo.png")
        except OSError: st.error("No logo.")
        write("{subject}", subject="ants")
        st.error("Risk: high")
    """
    assert visit(page, {"subject": "bees"}).report.verdict == "pass"


def test_a_crash_of_the_crew_fails_the_trial_though_the_page_catches_it(visit):
    page = """
        writer = Agent(role="Writer", goal="Write", backstory="")
        task = Task(description="Write about bees.", expected_output="A line", agent=writer)
        crew = Crew(agents=[writer], tasks=[task], after_kickoff_callbacks=[lambda _: 1 / 0])
        try: crew.kickoff()
        except Exception: st.error("Sorry.")
    """
    ran = visit(page, {})
    assert ran.report.verdict == "fail"
    assert "division by zero" in ran.said
    assert "`allow_crashes: true`" in ran.said


def test_a_rehearsal_names_a_model_error_that_the_page_catches(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, oldest_python())
    page = WRITE.replace("goal=", "llm='own api_key=x', goal=")
    lab.write({"app.py": f"{page}try: write('bees')\nexcept Exception as error: st.error(error)"})
    case = {"name": "bees", "expect": [{"output": {"contains": "Buzz"}}]}
    problem = lab.rehearse({"crew": "app.py", "cases": [case]}).problem
    assert "needs the provider in the model's name" in problem
    assert "needs its key" not in problem
