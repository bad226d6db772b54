"""The adapter in the manual, added to a copy of crewgate as one file and a registration."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.frameworks import case
from tests.support.model import call, rule, serve_script
from tests.support.needs import REPOSITORY

TOY = """
import json, os, urllib.request

class Agent:
    def __init__(self, name, **tools):
        self.name, self.tools = name, tools

    def ask(self, messages):
        tools = [{"type": "function", "function": {"name": name}} for name in self.tools]
        request = urllib.request.Request(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json.dumps({"model": "gpt-4o-mini", "messages": messages, "tools": tools}).encode(),
            {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
        )
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

    def run(self, prompt):
        messages = [
            {"role": "system", "content": f"You are {self.name}."},
            {"role": "user", "content": prompt},
        ]
        while (reply := self.ask(messages)).get("tool_calls"):
            [asked] = reply["tool_calls"]
            body = self.tools[asked["function"]["name"]]
            result = body(**json.loads(asked["function"]["arguments"]))
            messages += [reply, {"role": "tool", "tool_call_id": asked["id"], "content": result}]
        return reply["content"]
"""
PROJECT = """
from toy import Agent

billing = Agent("Billing", look_up=lambda order: "The real answer.")
triage = Agent("Triage", consult=lambda question: billing.run(question))

def answer(message):
    return triage.run(message)
"""
SCRIPT = [
    rule("Triage", call("consult", question="Where is A1092?"), "{result}"),
    rule("Billing", call("look_up", order="A1092"), "{result}"),
]


def add_adapter(package):
    shutil.copytree(REPOSITORY / "evaluator", package)
    manual = (REPOSITORY / "docs" / "frameworks.md").read_text()
    [source] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (package / "worker/adapters/toy.py").write_text(source)
    with (package / "worker/adapters/__init__.py").open("a") as registry:
        registry.write("from .toy import Toy\nADAPTERS = (Toy(), *ADAPTERS)\n")


def install_toy(folder):
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "toy.py").write_text(TOY)
    (site / "toy-1.0.dist-info").mkdir()
    (site / "toy-1.0.dist-info/METADATA").write_text("Name: toy\nVersion: 1.0\n")
    return folder / "bin" / "python"


@pytest.mark.crew
def test_checks_and_stubs_work_on_a_new_framework(tmp_path):
    add_adapter(tmp_path / "copy" / "evaluator")
    python, project = install_toy(tmp_path / "venv"), tmp_path / "project"
    holds = case(
        "Where is my order?",
        {"delegates": {"from": "Triage", "to": "Billing", "carrying": "A1092"}},
        {"calls": {"tool": "look_up", "with": {"order": "A1092"}, "by": "Billing"}},
        {"output": {"equals": "Stub."}},
        tools={"look_up": "Stub."},
    )
    breaks = case("Do not look.", {"never": {"calls": "look_up"}})
    project.mkdir()
    (project / "main.py").write_text(PROJECT)
    suite = {"crew": "main.py:answer", "cases": [holds, breaks]}
    (project / "crewgate.yaml").write_text(json.dumps(suite))
    with serve_script(SCRIPT) as model:
        provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "a-key-for-the-stand-in"}
        ran = subprocess.run(
            [sys.executable, "-m", "evaluator", "run", "--trials", "1", "--python", python],
            cwd=project,
            env={"PATH": os.defpath, "PYTHONPATH": str(tmp_path / "copy"), **provider},
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 1, ran.stdout + ran.stderr
    report = json.loads((project / ".crewgate" / "report.json").read_text())
    assert [each["verdict"] for each in report["cases"]] == ["pass", "fail"], ran.stdout
    assert (report["framework"], report["usage"]["live_calls"]) == ("toy 1.0", 8)
