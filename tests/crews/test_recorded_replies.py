"""Replies that real models gave to real crews, served to each agent in turn."""

import json
from collections import defaultdict, deque

import pytest
from aiohttp import web

from evaluator.scripted.request import ChatRequest
from tests.support.environments import LATEST, crew_python
from tests.support.lab import Lab
from tests.support.needs import shared_data

MANAGER, RESEARCHER, WRITER = "Crew Manager", "Researcher", "Senior Writer"
CREW = """
from crewai import Agent, Crew, Process, Task

def agent(role, **options):
    return Agent(role=role, goal="Make content", backstory="Is good at it.", **options)

writer = agent("Senior Writer")
if {hierarchical}:
    task = Task(description="Come up with ideas.", expected_output="A list")
    agents = [agent("Researcher"), writer]
    options = dict(process="hierarchical", manager_llm="gpt-4o")
else:
    ceo = agent("CEO", allow_delegation=True)
    task = Task(description="Get a draft written.", expected_output="A draft", agent=ceo)
    agents, options = [ceo, writer], {{}}
crew = Crew(agents=agents, tasks=[task], **options)
"""


@pytest.fixture
def replay(tmp_path, zygotes):
    def replay(name, version, *expect):
        recorded = json.loads(shared_data(f"recorded-replies/{name}.json").read_text())
        queues = defaultdict(deque)
        for turn in recorded:
            queues[turn["agent"]].append(turn["reply"])

        def serve(body):
            waiting = [q for role, q in queues.items() if q and ChatRequest(body).is_for(role)]
            return web.json_response(waiting[0].popleft()) if waiting else None

        lab = Lab(tmp_path, zygotes, crew_python(version))
        lab.write({"crew.py": CREW.format(hierarchical=MANAGER in queues)})
        ran = lab.check(*expect, intercept=serve)
        assert not any(queues.values())
        return ran, sum(turn["reply"]["usage"]["total_tokens"] for turn in recorded)

    return replay


def handoffs(ran):
    return [(span.agent, span.name, span.status) for span in ran.trace.handoffs]


def test_one_handoff(replay):
    ran, tokens = replay(
        "one-handoff",
        LATEST,
        {"delegates": {"from": "CEO", "to": WRITER, "carrying": "AI Agents"}},
        {"clean_handoffs": True},
    )
    assert ran.report.verdict == "pass", ran.said
    assert ran.report.usage.tokens == tokens
    assert ran.report.models == ["gpt-4.1-mini-2025-04-14"]
    assert 0 < ran.report.usage.cost_usd < 0.01


def test_a_manager_asks_two_coworkers_in_one_reply(replay):
    ran, tokens = replay("manager-parallel-questions", LATEST, {"clean_handoffs": True})
    assert ran.report.verdict == "pass", ran.said
    assert handoffs(ran) == [(MANAGER, name, "ok") for name in (RESEARCHER, WRITER, WRITER)]
    assert [ran.trace.children(h)[0].name for h in ran.trace.handoffs] == [
        RESEARCHER,
        WRITER,
        WRITER,
    ]
    assert ran.report.usage.tokens == tokens


@pytest.mark.parametrize("version", ["0.203.2", "1.0.0"])
def test_a_manager_delegates_by_text_actions(replay, version):
    ran, tokens = replay(
        "manager-text-actions",
        version,
        {"route": [MANAGER, RESEARCHER, WRITER]},
        {"clean_handoffs": True},
    )
    assert ran.report.verdict == "pass", ran.said
    assert handoffs(ran) == [(MANAGER, RESEARCHER, "ok"), (MANAGER, WRITER, "ok")]
    assert ran.report.usage.tokens == tokens


@pytest.mark.parametrize("version", ["0.203.2", "1.0.0"])
def test_an_invented_reply_from_a_coworker_is_judged_by_what_ran(replay, version):
    ran, _ = replay("invented-coworker-reply", version, {"clean_handoffs": True})
    asked_again = sum(ChatRequest(body).is_for(RESEARCHER) for body in ran.model.requests) == 2
    second = "ok" if asked_again else "claimed"
    assert handoffs(ran) == [(MANAGER, RESEARCHER, "ok"), (MANAGER, RESEARCHER, second)]
    assert ran.outcomes == ["pass" if asked_again else "fail"]
