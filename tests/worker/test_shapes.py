"""Every shape of entry point, found by reading and run for real."""

import json

import pytest

from tests.support.environments import LATEST
from tests.support.model import call, rule
from tests.support.projects import (
    CREW_CLASS,
    FLOW,
    OBJECT,
    PARTS,
    SHAPES,
    crew_class,
    with_parts,
)

SCRIPT = [{"replies": ["A fine note"]}]
OTTERS = {"topic": "otters"}
TOLD = {"receives": {"agent": "Writer", "text": "otters"}}
ANSWERED = {"output": {"equals": "A fine note"}}
# Those that lean on what differs between releases.
ON_EVERY_VERSION = ("CrewBase class", "flow", "lone agent", "script that kicks off on import")


def run(lab, files, /, *expect, crew=None, script=SCRIPT, **case):
    lab.write(files)
    suite = {"crew": crew} if crew else {}
    return lab.check(*expect or (TOLD, ANSWERED), script=script, case=case, suite=suite)


def assert_passed(ran):
    assert ran.report.verdict == "pass", ran.said


def assert_never_started(ran, reason):
    assert (ran.report.exit_code, ran.model.requests) == (3, [])
    assert reason in ran.said


def flow(*changes):
    source = FLOW
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    return {"parts.py": PARTS, "main.py": source}


@pytest.mark.parametrize("name", [name for name in SHAPES if name not in ON_EVERY_VERSION])
def test_each_shape_gets_its_inputs_and_gives_its_answer(lab, name):
    assert_passed(run(lab, SHAPES[name].files, **SHAPES[name].given))
    assert all((lab.folder / file).exists() for file in SHAPES[name].files)


@pytest.mark.parametrize("name", ON_EVERY_VERSION)
def test_the_main_shapes_run_on_every_version(every_lab, name):
    assert_passed(run(every_lab, SHAPES[name].files, **SHAPES[name].given))


@pytest.mark.parametrize(
    ("name", "crew"),
    [
        ("CrewBase class", "notes.main:run"),
        ("CrewBase class", "notes.crew:Notes.crew"),
        ("flow", "main.py:NoteFlow.kickoff"),
    ],
)
def test_an_entry_can_be_named_in_other_ways(lab, name, crew):
    assert_passed(run(lab, SHAPES[name].files, crew=crew, inputs=OTTERS))


def test_a_flow_started_by_its_launcher_gets_the_inputs_and_gives_its_state(every_lab):
    state = {"result": {"path": "topic", "equals": "5"}}
    assert_passed(run(every_lab, flow(), state, ANSWERED, crew="main:kickoff", inputs={"topic": 5}))


def test_constructors_take_inputs_by_name_and_annotation(lab):
    constructor = """
    def __init__(self, size: int, version: str, draft: bool = True):
        assert (size, version, draft) == (7, "1.10", False)
"""
    lab.write(crew_class("notes", CREW_CLASS + constructor))
    suite = """
        cases:
          - name: typed
            inputs: {topic: otters, size: 007, version: 1.10, draft: no}
            expect: [output: {contains: fine}]
    """
    assert_passed(lab.run(suite, SCRIPT))


def test_a_later_crew_keeps_what_an_earlier_one_made(lab):
    script = """
        note = assemble().kickoff(inputs={"topic": "bees"})
        assemble(role="Editor").kickoff(inputs={"topic": note.raw})
        assemble(role="Critic").kickoff(inputs={"topic": "bees"})
    """
    told = [("Editor", "A fine note"), ("Critic", "otters")]
    checks = [{"receives": {"agent": agent, "text": text}} for agent, text in told]
    assert_passed(run(lab, with_parts(script), TOLD, *checks, inputs=OTTERS))


def test_the_answer_is_what_the_function_returns(lab):
    source = """
        def answer(topic):
            return {"note": assemble().kickoff(inputs={"topic": topic}).raw.upper(), "words": 3}
    """
    shouted = {"output": {"contains": "A FINE NOTE", "case_sensitive": True}}
    words = {"result": {"path": "words", "equals": 3}}
    assert_passed(run(lab, with_parts(source), shouted, words, inputs=OTTERS))


@pytest.mark.parametrize(
    "files",
    [
        {"main.py": OBJECT.replace("tasks=", "stream=True, tasks=")},
        with_parts("async def go(): return await assemble(stream=True).kickoff_async()"),
        flow(("    @start", "    stream: bool = True\n    @start")),
        with_parts("async def answer(): return assemble(stream=True).kickoff()"),
    ],
    ids=["crew", "async", "flow", "blocking, from a coroutine"],
)
def test_a_stream_is_read_to_its_end(lab, files):
    assert_passed(run(lab, files, inputs=OTTERS))


@pytest.mark.parametrize(
    ("files", "case", "reason"),
    [
        ({"crew.py": OBJECT}, {}, "The crew needs `topic`"),
        ({"crew.py": OBJECT}, {"inputs": {"topc": "x"}}, "gives `topc`: is that misspelt?"),
        (SHAPES["wrapper class"].files, {}, "`Newsroom` needs `topic`"),
        (SHAPES["lone agent"].files, {}, "The agent needs `message`"),
        (flow(), {"inputs": {"topc": "x"}}, "has no `topc`. It has `topic`, `note`"),
        (SHAPES["script that asks"].files, {}, 'asked "Topic?", and the case has no `answers`'),
        (SHAPES["script with a command line"].files, {}, "give the case `args`"),
        (with_parts("assemble().kickoff(inputs={'other': 1})"), {}, "The crew needs `topic`"),
        (with_parts("1 / 0\nassemble().kickoff()"), {}, "ZeroDivisionError"),
        (
            with_parts("def go(): assemble(before_kickoff_callbacks=[dict]).kickoff()"),
            {},
            "The crew needs `topic`",
        ),
        (
            with_parts("def go(size: int): assemble().kickoff()"),
            {"inputs": {"size": "large"}},
            "The input `size` does not fit its type",
        ),
    ],
)
def test_what_is_missing_is_named_before_any_model_call(lab, files, case, reason):
    assert_never_started(run(lab, files, **case), reason)


def test_a_module_that_kicks_off_on_import_is_not_run_twice(lab):
    files = SHAPES["script that kicks off on import"].files
    ran = run(lab, files, crew="main.py:crew", inputs=OTTERS)
    assert_never_started(ran, "Run it as a script")


def test_inputs_that_nothing_reads_are_never_green(lab):
    ran = run(lab, with_parts("assemble('Write').kickoff()"), ANSWERED, inputs=OTTERS)
    assert ran.report.exit_code == 3
    assert "Nothing read `topic`" in ran.said


def test_a_script_that_exits_with_an_error_after_its_crew_fails(lab):
    ran = run(lab, with_parts("assemble().kickoff()\nraise SystemExit(4)"), inputs=OTTERS)
    assert (ran.report.verdict, ran.trace.ending) == ("fail", "raised")


def test_a_person_s_feedback_comes_from_the_answers(every_lab):
    files = {"main.py": OBJECT.replace("agent=writer", "agent=writer, human_input=True")}
    assert_passed(ran := run(every_lab, files, inputs=OTTERS, answers=["Mention kelp", ""]))
    assert ["Mention kelp" in json.dumps(body) for body in ran.model.requests] == [False, True]


def test_an_unanswered_prompt_fails_at_once_even_if_the_code_swallows_it(every_lab):
    source = """
        try:
            assemble(review=True).kickoff()
        except:
            pass
    """
    ran = run(every_lab, with_parts(source), inputs=OTTERS)
    assert (ran.report.verdict, len(ran.model.requests)) == ("fail", 1)
    assert "the case has no `answers`" in ran.said


def test_a_flow_s_human_feedback_comes_from_the_answers(lab):
    files = flow(
        ("from parts", "from crewai.flow.human_feedback import human_feedback\nfrom parts"),
        ("@listen(write)", '@listen(write)\n    @human_feedback(message="Good?")'),
    )
    assert_passed(run(lab, files, {"output": {"contains": "Ship it"}}, answers=["Ship it"]))


def test_a_definition_needs_a_crewai_that_reads_it(every_lab, crewai_version):
    ran = run(every_lab, SHAPES["JSONC"].files, inputs=OTTERS)
    assert ("too old to load crew.jsonc" in ran.said) == (crewai_version != LATEST)


def test_roles_need_not_be_latin(lab):
    files = {"crew.py": OBJECT.replace("Writer", "作家 Писатель")}
    assert_passed(run(lab, files, {"route": ["作家 писатель"]}, inputs=OTTERS))


def test_a_crew_with_its_own_model_class_runs(lab):
    model = """
from crewai import BaseLLM
class Canned(BaseLLM):
    def call(self, messages, *args, **kwargs):
        return "Final Answer: A fine note"
    def supports_function_calling(self):
        return False
"""
    files = {"crew.py": model + OBJECT.replace("goal=", 'llm=Canned(model="canned"), goal=')}
    ran = run(lab, files, {"route": ["Writer"]}, ANSWERED, inputs=OTTERS)
    assert_passed(ran)
    assert ran.model.requests == []


def test_an_mcp_server_in_the_project_serves_its_tools(lab):
    server = """
        from mcp.server.fastmcp import FastMCP
        server = FastMCP("facts")
        @server.tool()
        def fact(animal: str) -> str:
            "Tell a fact."
            return f"{animal} hold hands"
        server.run()
    """
    connect = "from crewai.mcp import MCPServerStdio\n" + OBJECT.replace(
        "goal=", 'mcps=[MCPServerStdio(command="python", args=["server.py"])], goal='
    )
    files = {"server.py": server, "crew.py": connect}
    script = [rule("Writer", call("python_server_py_fact", animal="otters"), "{result}")]
    said = {"output": {"contains": "otters hold hands"}}
    assert_passed(
        run(lab, files, {"calls": "python_server.py_fact"}, said, script=script, inputs=OTTERS)
    )
