"""Real clients whose calls are not redirected by a variable: a fixed URL, Bedrock and Vertex AI.

Each is recorded against a stand-in, and replayed with the stand-in stopped and no key.
"""

import contextlib
import json
from dataclasses import dataclass, field

import pytest
from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from evaluator.report.reading import read_trace
from evaluator.scripted import Script, ScriptedModel
from tests.gateway.test_providers import LOOKED_UP, lab_with
from tests.support.crews import LOOK_UP, PENDING
from tests.support.model import call
from tests.support.providers import error, providers_python, serving

SCRIPT = [{"replies": [call(LOOK_UP, order_id="A1092"), "{result}"]}]
AWS = {"AWS_ACCESS_KEY_ID": "the-real-aws-id", "AWS_SECRET_ACCESS_KEY": "the-real-aws-secret"}
GOOGLE_TOKEN = "the-real-google-token"
NO_KEY = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}
CLAUDE = "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
CLOUDS = {
    "bedrock": {"model": CLAUDE},
    "bedrock by litellm": {"model": CLAUDE, "is_litellm": True},
    "vertex": {"model": "gemini/gemini-2.5-flash"},
    "vertex by litellm": {"model": "vertex_ai/gemini-2.5-flash"},
}
# CrewAI loses the tool calls in a stream from Bedrock, so this uses boto3 itself.
STREAMS = """
import boto3, json

def run():
    client = boto3.client("bedrock-runtime")
    tool = {"name": "look_up_order_status", "inputSchema": {"json": {"type": "object"}}}
    messages = [{"role": "user", "content": [{"text": "Where is A1092?"}]}]

    def ask():
        asked = {"messages": messages, "toolConfig": {"tools": [{"toolSpec": tool}]}}
        stream = client.converse_stream(modelId="amazon.nova-pro-v1:0", **asked)["stream"]
        return {name: fields for event in stream for name, fields in event.items()}

    events = ask()
    use = events["contentBlockStart"]["start"]["toolUse"]
    use["input"] = json.loads(events["contentBlockDelta"]["delta"]["toolUse"]["input"])
    result = {"toolUseId": use["toolUseId"], "content": [{"text": "It is pending."}]}
    messages.append({"role": "assistant", "content": [{"toolUse": use}]})
    messages.append({"role": "user", "content": [{"toolResult": result}]})
    return ask()["contentBlockDelta"]["delta"]["text"]
"""


@dataclass
class Host:
    """Answers in any provider's API, after checking credentials as that provider would."""

    failures_left: int = 0
    keys: list = field(default_factory=list)
    model: ScriptedModel = field(
        default_factory=lambda: ScriptedModel(Script.model_validate({"rules": SCRIPT}))
    )

    async def handle(self, request):
        if request.path == "/token":
            return web.json_response({"access_token": GOOGLE_TOKEN, "expires_in": 3600})
        self.keys.append(given := request.headers.get("authorization"))
        if "/model/" in request.path and not await _is_signed(request):
            return web.json_response({"message": "The signature does not match."}, status=403)
        if "/projects/" in request.path and given != f"Bearer {GOOGLE_TOKEN}":
            return error(401)
        if "oken" in request.path.rpartition("/")[2]:
            return error(400, "Tokens are not counted here.")
        if self.failures_left:
            self.failures_left -= 1
            return error(503)
        return await self.model.chat(request)


async def _is_signed(request):
    given = request.headers["authorization"]
    names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    signed = {name: request.headers[name] for name in names}
    again = AWSRequest(
        "POST", f"http://{request.host}{request.raw_path}", signed, await request.read()
    )
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*AWS.values()), "bedrock", "eu-west-1")
    expected = signer.signature(
        signer.string_to_sign(again, signer.canonical_request(again)), again
    )
    return given.endswith(f"Signature={expected}")


def service_account(folder, url):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    fields = {"type": "service_account", "project_id": "shop", "client_email": "crew@shop.test"}
    fields |= {"private_key": key.decode(), "token_uri": f"{url}/token"}
    (folder / "account.json").write_text(json.dumps(fields))
    return str(folder / "account.json")


@pytest.fixture
def lab(tmp_path, zygotes):
    (tmp_path / "project").mkdir()
    return lab_with(tmp_path / "project", zygotes, providers_python(), "import litellm")


def suite_for(llms, **settings):
    cases = [{"name": name, "inputs": {"llm": llm}} for name, llm in llms.items()]
    return {"crew": "crew.py:chosen", "expect": [LOOKED_UP, PENDING], "cases": cases, **settings}


def record_and_replay(lab, suite, environ, stop, agent="Clerk"):
    options = {"recordings": lab.folder.parent / "recordings", "concurrency": 3}
    environ = NO_KEY | {"CREWGATE_RETRY_SECONDS": "2"} | environ
    night = lab.run(suite, environ=environ, tier="nightly", **options)
    assert [case.name for case in night.report.cases if case.verdict != "pass"] == [], night.said
    for case in night.report.cases:
        trace = read_trace(night.out / case.records[0].trace)
        calls = [(span.agent, span.usage.tokens > 0) for span in trace.model_calls]
        assert (calls, case.notes) == (2 * [(agent, True)], []), case.name
    stop()
    again = lab.run(suite, environ=NO_KEY, trials=None, **options)
    assert {(c.verdict, c.replayed) for c in again.report.cases} == {("pass", True)}, again.said
    stored = [*options["recordings"].iterdir(), *again.out.rglob("*.json")]
    assert not any("the-real-" in file.read_text() for file in stored)
    return night


def test_bedrock_and_vertex_are_signed_retried_counted_and_replayed(lab):
    host = Host(failures_left=2)
    with contextlib.ExitStack() as running:
        url = running.enter_context(serving(host.handle))
        environ = AWS | {
            "AWS_REGION": "eu-west-1",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url,
            "GOOGLE_APPLICATION_CREDENTIALS": service_account(lab.folder.parent, url),
            "GOOGLE_VERTEX_BASE_URL": url,
        }
        suite = suite_for(CLOUDS, env={"GOOGLE_GENAI_USE_VERTEXAI": "true"})
        night = record_and_replay(lab, suite, environ, running.close)
    assert night.report.usage.live_calls == 2 * len(CLOUDS)
    assert night.report.usage.cost_usd > 0


def test_bedrocks_stream_is_traced_and_replayed(lab):
    lab.write({"crew.py": STREAMS})
    suite = {"crew": "crew.py:run", "cases": [{"name": "a", "expect": [LOOKED_UP, PENDING]}]}
    with contextlib.ExitStack() as running:
        url = running.enter_context(serving(Host().handle))
        environ = AWS | {"AWS_REGION": "eu-west-1", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url}
        record_and_replay(lab, suite, environ, running.close, agent=None)


def test_a_url_in_the_code_is_retried_counted_and_replayed_with_only_its_own_key(lab):
    host = Host(failures_left=2)
    with contextlib.ExitStack() as running:
        url = running.enter_context(serving(host.handle))
        llms = {
            "its own key": {"model": "gpt-4o", "base_url": f"{url}/v1", "api_key": "its own"},
            "openai's key": {"model": "gpt-4o", "base_url": f"{url}/v1", "stream": True},
        }
        suite = suite_for(llms)
        record_and_replay(lab, suite, {"OPENAI_API_KEY": "the-real-openai-key"}, running.close)
    assert set(host.keys) == {"Bearer its own", None}


def test_one_script_answers_every_providers_client_with_no_key(lab):
    llms = CLOUDS | {
        "claude": {"model": "anthropic/claude-sonnet-4-5"},
        "claude stream": {"model": "anthropic/claude-sonnet-4-5", "stream": True},
        "gemini stream": {"model": "gemini/gemini-2.5-flash", "stream": True},
        "groq": {"model": "groq/qwen/qwen3-32b"},
        "ollama": {"model": "ollama/qwen3", "is_litellm": True},
        "ollama chat": {"model": "ollama_chat/qwen3", "is_litellm": True},
        "a fixed url": {"model": "gpt-4o", "base_url": "https://llm.invalid/v1"},
    }
    lab.write({"script.yaml": json.dumps({"rules": SCRIPT})})
    suite = suite_for(llms, hosts={"*": "block"})
    ran = lab.run(suite, environ=NO_KEY, model_script=lab.folder / "script.yaml", concurrency=3)
    assert [case.name for case in ran.report.cases if case.verdict != "pass"] == [], ran.said
    assert ran.report.models == ["scripted"]
