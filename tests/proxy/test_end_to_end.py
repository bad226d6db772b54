"""Four real crews record at night over TLS, then replay with no server running and no key."""

import os
import ssl
import subprocess
import sys
from pathlib import Path

import aiohttp
import certifi
import pytest
import yaml
from aiohttp import web

from evaluator.report.reading import read_report, read_trace
from tests.support.environments import LATEST
from tests.support.images import build_variables
from tests.support.model import call, rule, serve_script
from tests.support.providers import serving
from tests.support.sandboxes import write
from tests.support.shop import Shop
from tools.environments import environment

pytestmark = pytest.mark.slow

CREWAI = f"crewai[bedrock]=={LATEST}"
KEYS = {
    "OPENAI_API_KEY": "the-model-key-4711",
    "AWS_ACCESS_KEY_ID": "the-aws-id-4711",
    "AWS_SECRET_ACCESS_KEY": "the-aws-secret-4711",
    "SHOP_KEY": "the-shop-key-4711",
}
CREWS = """
import os
import openai, requests
from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool

@tool("Refund")
def refund(order_id: str) -> str:
    "Refund an order."
    login = {"Authorization": "Bearer " + os.environ["SHOP_KEY"]}
    return requests.post("%(shop)s/refunds", json={"order": order_id}, headers=login).text

@tool("Ask")
def ask(question: str) -> str:
    "Ask an expert."
    said = [{"role": "user", "content": question}]
    client = openai.OpenAI(base_url="%(own)s/v1", api_key="none")
    return client.chat.completions.create(model="gpt-4o", messages=said).choices[0].message.content

def run(role):
    llm = LLM(model="gpt-4o-mini")
    if role == "Fixed":
        llm = LLM(model="openai/gpt-4o-mini", base_url="%(own)s/v1", api_key="none")
    if role == "Bedrock":
        llm = LLM(model="bedrock/amazon.nova-lite-v1:0")
    agent = Agent(role=role, goal="Help", backstory="Helps.", llm=llm, tools=[refund, ask])
    task = Task(description="Deal with A1092.", expected_output="A reply", agent=agent)
    return Crew(agents=[agent], tasks=[task]).kickoff()
"""
SCRIPT = [
    rule("Client", call("Ask", question="Is it due?"), "Done: {result}"),
    rule("Refunder", call("Refund", order_id="A1092"), "Done: {result}"),
    rule(None, "Done."),
]
MODEL_CALLS = {"Fixed": 1, "Client": 3, "Bedrock": 1, "Refunder": 2}


def behind_tls(model, shop):
    """Serve the scripted model over TLS, with the shop's certificate."""

    async def forward(request):
        async with aiohttp.request(
            request.method,
            model.url.removesuffix("/v1") + request.raw_path,
            json=await request.json(),
        ) as reply:
            return web.json_response(await reply.json(), status=reply.status)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    shop.certificate.configure_cert(context)
    return serving(forward, context)


@pytest.mark.parametrize("sandbox", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_every_route_records_at_night_and_replays_with_nothing_running(tmp_path, sandbox):
    project, bundle = tmp_path / "project", tmp_path / "ca.pem"
    where = build_variables() if sandbox == "docker" else {"CREWGATE_PYTHON": environment(CREWAI)}

    def crewgate(*options, **variables):
        command = [Path(sys.executable).with_name("crewgate"), "run", f"--sandbox={sandbox}"]
        command += [f"--recordings={tmp_path / 'recordings'}", f"--ca-bundle={bundle}", *options]
        trust = {"SSL_CERT_FILE": bundle}
        ran = subprocess.run(command, cwd=project, env=os.environ | where | trust | variables)
        report = read_report(project / ".crewgate")
        assert ran.returncode == 0, [(c.name, c.ungraded, c.divergence) for c in report.cases]
        return {case.name: case.records for case in report.cases}

    with (
        Shop().serve() as shop,
        serve_script(SCRIPT) as model,
        behind_tls(model, shop) as own,
        behind_tls(model, shop) as provider,
    ):
        own, provider = (url.replace("http:", "https:") for url in (own, provider))
        usual = Path(os.environ.get("SSL_CERT_FILE") or certifi.where()).read_bytes()
        bundle.write_bytes(usual + shop.authority.cert_pem.bytes())
        suite = {
            "crew": "crews.py:run",
            "env": ["SHOP_KEY"],
            "hosts": {shop.host: "record", own: "live", "*": "block"},
            "expect": [{"output": {"contains": "Done"}}],
            "cases": [{"name": role, "inputs": {"role": role}} for role in MODEL_CALLS],
        }
        suite["cases"][-1]["expect"] = [
            {"requests": {"tool": "Refund", "method": "POST", "with": {"order": "A1092"}}},
            {"output": {"contains": "true"}},
        ]
        source = CREWS % {"shop": shop.url, "own": own}
        files = {"crews.py": source, "crewgate.yaml": yaml.safe_dump(suite)}
        write(project, files | {"requirements.txt": CREWAI})
        addresses = {
            "OPENAI_BASE_URL": f"{provider}/v1",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": provider,
        }
        night = crewgate("--tier=nightly", "--trials=1", **KEYS, **addresses)
    assert {name: records[0].usage.live_calls for name, records in night.items()} == MODEL_CALLS
    assert shop.received[0].headers["authorization"] == f"Bearer {KEYS['SHOP_KEY']}"
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert not [key for key in KEYS.values() if key in stored]

    replay = crewgate()
    assert [[(r.outcome, r.replayed) for r in records] for records in replay.values()] == [
        [("pass", True)]
    ] * 4
    [request] = read_trace(project / ".crewgate" / replay["Refunder"][0].trace).find("request")
    assert (request.output["status"], request.output["replayed"]) == (201, True)
