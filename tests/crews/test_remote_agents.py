"""Handoffs to a remote agent over A2A, through CrewAI's real client."""

import json

import pytest

from tests.support.environments import LATEST
from tests.support.lab import Lab
from tests.support.model import rule
from tools.environments import environment

CREW = """
import http.server, json, threading
from crewai import Agent, Crew, Task
from crewai.a2a import A2AClientConfig

class Warehouse(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({
            "name": "Warehouse", "description": "Stock.", "url": url, "version": "1", "skills": [],
            "capabilities": {}, "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain", "application/json"],
        })

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "K9" in str(request):
            error = {"code": -32602, "message": "No such item"}
            return self.reply({"jsonrpc": "2.0", "id": request["id"], "error": error})
        parts = [{"kind": "text", "text": "12 units"}]
        message = {"kind": "message", "messageId": "1", "role": "agent", "parts": parts}
        self.reply({"jsonrpc": "2.0", "id": request["id"], "result": message})

    def reply(self, body):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

server = http.server.HTTPServer(("127.0.0.1", 0), Warehouse)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/"
remote = A2AClientConfig(endpoint=url + ".well-known/agent-card.json", max_turns=2)
desk = Agent(role="Desk", goal="Help", backstory="Helps.", a2a=remote)
crew = Crew(agents=[desk], tasks=[Task(description="Count.", expected_output="Text", agent=desk)])
"""
DELEGATES = {"delegates": {"from": "Desk", "to": "Warehouse", "carrying": "K1"}}
NEVER = {"never": {"delegates": "Warehouse"}}


@pytest.fixture
def lab(tmp_path, zygotes):
    lab = Lab(tmp_path, zygotes, environment(f"crewai[a2a]=={LATEST}"))
    lab.write({"crew.py": CREW})
    return lab


def says(message, is_a2a):
    return {"raw": json.dumps({"a2a_ids": [], "message": message, "is_a2a": is_a2a})}


def asks(question):
    return [
        rule("Desk", says("Done.", False), when="12 units"),
        rule("Desk", says(question, True), says("Done.", False)),
    ]


def test_a_message_to_a_remote_agent_is_a_handoff(lab):
    ran = lab.check(
        DELEGATES,
        NEVER,
        {"route": ["Desk", "Warehouse", "Desk"]},
        {"receives": {"agent": "Warehouse", "text": "K1"}},
        {"clean_handoffs": True},
        script=asks("How many K1?"),
    )
    assert ran.outcomes == ["pass", "fail", "pass", "pass", "pass"], ran.said
    assert [handoff.output for handoff in ran.trace.handoffs] == ["12 units"]
    assert [spot.cause for spot in ran.trace.blind_spots] == ["remote_agent"]


def test_a_remote_agent_that_is_not_asked_can_still_be_named(lab):
    ran = lab.check(NEVER, DELEGATES, script=[rule("Desk", says("I know.", False))])
    assert ran.outcomes == ["pass", "fail"], ran.said
    assert "answered alone" in ran.said


def test_a_remote_agent_that_breaks_was_asked_but_did_not_get_the_work(lab):
    ran = lab.check(NEVER, {"delegates": "Warehouse"}, script=asks("How many K9?"))
    assert ran.outcomes == ["fail", "fail"], ran.said
    assert {handoff.status for handoff in ran.trace.handoffs} == {"failed"}
