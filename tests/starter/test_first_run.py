"""From nothing to a result, through the command line."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from evaluator.report.reading import read_report
from tests.support.crews import BILLING, HANDS_OVER, LOOK_UP, LOOKS_UP, TRIAGE, desk
from tests.support.environments import OLDER, crew_python
from tests.support.lab import Lab
from tests.support.model import call, rule
from tests.support.projects import OBJECT
from tests.support.shop import Shop

pytestmark = pytest.mark.crew

OFFLINE = {
    "CREWAI_DMN": "1",  # Asks no questions.
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
}


@pytest.fixture
def shop():
    with Shop().serve(tls=False) as served:
        yield served


def crewgate(folder, *arguments, script=None):
    """With a script, the crew runs on it, in the tests' own CrewAI environment."""
    if script:
        (folder / "model.yaml").write_text(yaml.safe_dump({"rules": script}))
        arguments += ("--model-script", "model.yaml", "--python", crew_python())
    command = [Path(sys.executable).with_name("crewgate"), *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("kind", "checks"),
    [
        ("crew", ["route", "clean_tools", "output"]),
        ("crew --classic", ["route", "receives", "clean_tools", "output"]),
        ("flow", ["route", "clean_tools", "output"]),
        ("flow --declarative", ["route", "clean_tools", "output"]),
    ],
)
def test_each_scaffold_goes_through_init_and_run_with_no_edit(tmp_path, kind, checks):
    create = [crew_python().with_name("crewai"), "create", *kind.split(), "new", "--skip-provider"]
    environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **OFFLINE}
    subprocess.run(create, cwd=tmp_path, env=environ, input=b"", capture_output=True, check=True)
    project = tmp_path / "new"

    crewgate(project, "init")
    crewgate(project, "run", script=[{"replies": ["A short report."]}])

    (trial,) = read_report(project / ".crewgate").cases[0].records
    assert [(check.check, check.outcome) for check in trial.checks] == [(c, "pass") for c in checks]
    assert (project / ".github/workflows/crewgate.yml").is_file()


def test_observing_proposes_only_what_held_in_every_trial(lab, shop):
    main = 'if __name__ == "__main__":\n    crew.kickoff({"question": "Is order A1092 still due?"})'
    asks = f"import requests; requests.get('{shop.url}/orders/' + order_id)"
    desk(lab, tasks='[task("{question}", triage)]', look_up=asks)
    with (lab.folder / "crew.py").open("a") as file:
        file.write(main)
    look_up, cancel = call(LOOK_UP, order_id="A1092"), call("Cancel order", order_id="A1092")
    rash = rule(BILLING, look_up, cancel, "Gone.", share=0.5)

    crewgate(lab.folder, "init", "--observe", script=[HANDS_OVER, rash, LOOKS_UP])

    text = (lab.folder / "crewgate.yaml").read_text()
    expect = yaml.safe_load(text)["cases"][0]["expect"]
    assert expect[:4] == [
        {"route": [TRIAGE, BILLING]},
        {"delegates": {"from": TRIAGE, "to": BILLING, "carrying": ["A1092"]}},
        {"clean_handoffs": True},
        {"calls": {"tool": LOOK_UP, "with": {"order_id": "A1092"}, "by": BILLING}},
    ]
    assert "Cancel" not in str(expect)
    assert "contains" not in str(expect)
    assert "held in 3 of 3 trials" in text
    assert yaml.safe_load(text)["hosts"] == {shop.host: "record"}
    assert lab.run(script=[HANDS_OVER, LOOKS_UP]).report.verdict == "pass"
    assert lab.run(script=[rule(TRIAGE, "A1092 is due.")]).report.verdict == "fail"


def test_observing_a_suite_that_exists_prints_checks_and_changes_nothing(lab):
    suite = "cases: [{name: due, expect: [output: {contains: never said}]}]"
    desk(lab).write({"crewgate.yaml": suite})
    printed = crewgate(lab.folder, "init", "--observe", script=[HANDS_OVER, LOOKS_UP])
    assert {"delegates": {"from": TRIAGE, "to": BILLING}} in yaml.safe_load(printed)["expect"]
    assert {path.name for path in lab.folder.iterdir()} == {
        "crew.py",
        "crewgate.yaml",
        "model.yaml",
    }
    assert (lab.folder / "crewgate.yaml").read_text() == suite


def test_a_model_with_no_provider_in_its_name_is_explained(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, crew_python(OLDER[0]))
    answered = {"output": {"contains": "Bees"}}
    lab.write({"crew.py": OBJECT.replace("goal=", 'llm="my-own-model", goal=')})
    case = {"inputs": {"topic": "bees"}}
    assert "needs the provider in the model's name" in lab.check(answered, case=case).said
    lab.write({"crew.py": OBJECT.replace("goal=", 'llm="openai/my-own-model", goal=')})
    assert lab.check(answered, case=case, script=[{"replies": ["Bees."]}]).outcomes == ["pass"]


def test_a_model_object_of_another_library_is_explained(lab):
    answered = {"output": {"contains": "Bees"}}
    case = {"inputs": {"topic": "bees"}}
    lab.write({"crew.py": OBJECT.replace("goal=", "llm=object(), goal=")})
    assert 'Give the agent `llm="provider/NAME"`' in lab.check(answered, case=case).said
    lab.write({"crew.py": OBJECT.replace("goal=", 'llm="openai/gpt-4o", goal=')})
    assert lab.check(answered, case=case, script=[{"replies": ["Bees."]}]).outcomes == ["pass"]


def test_a_launcher_that_writes_where_only_root_may_is_told_the_crew_beneath_it(lab):
    api = """
        from crew import crew
        raise PermissionError(13, "Permission denied", "/app")
        def run(topic):
            return crew.kickoff({"topic": topic})
    """
    lab.write({"crew.py": OBJECT, "api.py": api})
    answered, case = {"output": {"contains": "Bees"}}, {"inputs": {"topic": "bees"}}
    said = lab.check(answered, case=case, suite={"crew": "api.py:run"}).said
    suite = yaml.safe_load(re.search(r"A trial is not root.* write `(.*?)`", said)[1])
    ran = lab.check(answered, case=case, suite=suite, script=[{"replies": ["Bees."]}])
    assert ran.outcomes == ["pass"]


def test_a_function_in_a_file_that_launches_gradio_is_started_without_the_page(lab):
    gradio = "class Blocks:\n    def launch(self, share):\n        raise SystemExit('serving')"
    page = "\nimport gradio\ngradio.Blocks().launch(share=True)"
    lab.write({"crew.py": OBJECT + page, "gradio.py": gradio})
    answered, case = {"output": {"contains": "Bees"}}, {"inputs": {"topic": "bees"}}
    suite, script = {"crew": "crew.py:crew"}, [{"replies": ["Bees."]}]
    assert lab.check(answered, case=case, suite=suite, script=script).outcomes == ["pass"]
