"""Which requests are model calls, and whose key each one gets."""

import asyncio
import json

import pytest
from yarl import URL

from evaluator.gateway import Gateway, GatewaySession
from evaluator.gateway.routing import placeholder_key

CHAT = {"model": "m", "messages": []}
KEYS = {"OPENAI_API_KEY": "openai-key", "OPENROUTER_API_KEY": "router-key"}
AWS = {"AWS_BEARER_TOKEN_BEDROCK": "bedrock-key"}
BEDROCK = "bedrock-runtime.eu-west-1.amazonaws.com"
VERTEX = "europe-west4-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers"
FORM = (
    b'--b\r\nContent-Disposition: form-data; name="model"\r\n\r\nwhisper-1\r\n--b\r\n'
    b'Content-Disposition: form-data; name="file"; filename="a"\r\nContent-Type: a/b\r\n\r\n\xff'
)


def recognised(url, body, environ=None, placeholder=None):
    gateway = Gateway.for_environment(environ or {})
    headers = (
        {"Authorization": f"Bearer {placeholder_key(placeholder, 't')}"} if placeholder else {}
    )
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    call = gateway.recognise("POST", URL(url), headers, data)
    assert gateway.may_be_model_call("POST", URL(url)) or not call
    return call, call and gateway.destinations.for_call(call)


@pytest.mark.parametrize(
    ("url", "body", "expected"),
    [
        ("https://api.openai.com/v1/chat/completions", CHAT, ("openai", "m", True)),
        ("https://llm.test:8443/x/chat/completions", CHAT, ("llm.test:8443", "m", True)),
        ("http://127.0.0.1:11434/api/chat", CHAT, ("ollama", "m", True)),
        ("https://llm.test/v1/messages", CHAT | {"max_tokens": 1}, ("llm.test", "m", True)),
        (
            f"https://{BEDROCK}/model/a.b-v1%3A0/converse-stream",
            {"messages": []},
            ("bedrock", "a.b-v1:0", True),
        ),
        (
            f"https://{BEDROCK}/model/amazon.titan-embed/invoke",
            {"inputText": ""},
            ("bedrock", "amazon.titan-embed", False),
        ),
        (
            f"https://{VERTEX}/google/models/g:generateContent",
            {"contents": []},
            ("vertex", "g", True),
        ),
        (
            f"https://{VERTEX}/anthropic/models/c@1:rawPredict",
            {"messages": []},
            ("vertex", "c@1", True),
        ),
        ("https://llm.test/v1/images/generations", {"prompt": "A cat"}, ("llm.test", "", False)),
        ("https://llm.test/v1/audio/transcriptions", FORM, ("llm.test", "whisper-1", False)),
    ],
)
def test_a_model_call_is_known_by_its_shape_at_any_host(url, body, expected):
    call, _ = recognised(url, body)
    assert (call.provider, call.model, call.generates, call.uses_a_model) == (*expected, True)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/channels/1/messages", {"content": "Hello"}),
        ("/v1/messages", {"messages": [{"to": "+1555"}]}),
        ("/api/chat", {"message": "Hello"}),
        ("/forms/1/responses", {"input": "Yes"}),
        ("/tasks/1/completions", {"model": "Fiesta"}),
        ("/model/fraud/invoke", {"amount": 900}),
        ("/chat/completions", b"not JSON"),
        ("/refunds", CHAT),
    ],
)
def test_a_tools_request_that_only_resembles_one_is_left_to_the_hosts_rules(path, body):
    assert recognised(f"https://shop.test{path}", body, KEYS, "openai")[0] is None


@pytest.mark.parametrize(
    ("base", "environ", "placeholder", "sent"),
    [
        ("https://api.openai.com/v1", KEYS, "openai", "openai-key"),
        ("https://openrouter.ai/api/v1", KEYS, "openai", "router-key"),
        ("https://api.groq.com/openai/v1", KEYS, "openai", None),
        ("https://llm.test/v1", KEYS, "openai", None),
        ("http://api.openai.com/v1", KEYS, "openai", None),
        ("https://api.openai.com:8443/v1", KEYS, "openai", None),
        ("https://api.openai.com.llm.test/v1", KEYS, "openai", None),
        (
            "https://llm.test/us/v1",
            KEYS | {"OPENAI_BASE_URL": "https://llm.test/us/v1"},
            "openai",
            "openai-key",
        ),
        (
            "https://llm.test/usa/v1",
            KEYS | {"OPENAI_BASE_URL": "https://llm.test/us/v1"},
            "openai",
            None,
        ),
        (
            "https://api.openai.com/v1",
            KEYS | {"OPENAI_BASE_URL": "https://llm.test/v1"},
            "openai",
            None,
        ),
        ("https://other.openai.azure.com", {"AZURE_API_KEY": "azure-key"}, "azure", None),
        (f"https://{BEDROCK}/model/m/converse#", AWS, "bedrock", "bedrock-key"),
        ("https://llm.test/model/m/converse#", AWS, "bedrock", None),
        ("https://bedrock-runtime.s3.amazonaws.com/model/m/converse#", AWS, "bedrock", None),
    ],
)
def test_a_real_key_is_added_only_for_the_address_it_belongs_to(base, environ, placeholder, sent):
    call, to = recognised(f"{base}/chat/completions", CHAT, environ, placeholder)
    _, headers = asyncio.run(to.credentials.authorise(call, to.url(call)))
    assert dict(headers) == ({"Authorization": f"Bearer {sent}"} if sent else {})


def variables(environ, crew_env=None, recorded=()):
    session = GatewaySession(recorded_providers=frozenset(recorded))
    return Gateway.for_environment(environ).variables(session, 1, crew_env)


def test_default_credentials_get_no_placeholder_key_which_the_client_would_prefer():
    vertex, azure = {"GOOGLE_CLOUD_PROJECT": "p"}, {"AZURE_ENDPOINT": "https://a.openai.azure.com"}
    assert not {"GOOGLE_API_KEY", "GEMINI_API_KEY"} & variables({}, vertex).keys()
    assert (
        "GOOGLE_API_KEY"
        not in variables({"OPENAI_API_KEY": "k"}, vertex)["CREWGATE_SPARE_VARIABLES"]
    )
    assert not {"AZURE_API_KEY", "AZURE_OPENAI_API_KEY"} & variables(azure).keys()
    assert "GOOGLE_API_KEY" in variables({"GOOGLE_API_KEY": "k"}, vertex)
    assert "AZURE_API_KEY" in variables(azure | {"AZURE_API_KEY": ""})
    assert "AZURE_API_KEY" in variables(azure, recorded=["azure"])


def test_a_cloud_identity_is_lent_only_where_the_gateway_can_answer_for_it():
    lent = {"AWS_ACCESS_KEY_ID", "AWS_EC2_METADATA_DISABLED", "GCE_METADATA_HOST"}
    assert not lent & variables({}).keys()
    assert lent <= variables({}, recorded=["bedrock", "vertex"]).keys()
    held = variables(AWS | {"AWS_REGION": "eu-west-1"})
    assert (held["AWS_DEFAULT_REGION"], "bedrock-key" in str(held)) == ("eu-west-1", False)
    assert "AWS_ACCESS_KEY_ID" not in variables(AWS, {"AWS_PROFILE": "its own"})


@pytest.mark.parametrize(("key", "restarts"), [({}, True), ({"AZURE_API_KEY": "k"}, False)])
def test_a_replay_lent_an_azure_key_starts_again_to_use_default_credentials(key, restarts):
    environ = {"AZURE_ENDPOINT": "https://llm.test"} | key
    call, _ = recognised("https://llm.test/chat/completions", CHAT, environ, "azure")
    gateway = Gateway.for_environment(environ, admit=lambda: False)  # No call may be sent.
    session = GatewaySession(recorded_providers=frozenset({"azure"}))
    asyncio.run(gateway.answer_model_call(call, session, None, None))
    assert (session.must_restart, session.over_budget) == (restarts, not restarts)
