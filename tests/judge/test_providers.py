"""Each provider's API, as a stand-in on loopback has it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.bench import QUESTION

GRADE = '{"score": 3, "reason": "Thin."}'
REPLIES = {
    "completions": {"choices": [{"message": {"content": GRADE}}]},
    "messages": {"content": [{"type": "thinking"}, {"type": "text", "text": GRADE}]},
    "generateContent": {
        "candidates": [{"content": {"parts": [{"text": "{", "thought": True}, {"text": GRADE}]}}]
    },
}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.heard.append((self.path, self.headers, body))
        self.send_response(200)
        self.end_headers()
        reply = next(reply for end, reply in REPLIES.items() if self.path.endswith(end))
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "url", "path", "header"),
    [
        ("anthropic", "ANTHROPIC_BASE_URL", "/v1/messages", "x-api-key"),
        ("gemini", "GEMINI_API_BASE", "/v1beta/models/m-1:generateContent", "x-goog-api-key"),
        ("azure", "AZURE_ENDPOINT", "/openai/v1/chat/completions", "api-key"),
        ("ollama", "OLLAMA_HOST", "/v1/chat/completions", "authorization"),
        ("groq", "GROQ_BASE_URL", "/chat/completions", "authorization"),
    ],
)
def test_any_provider_can_judge(bench, provider, name, url, path, header):
    environ = {
        url: f"http://127.0.0.1:{provider.server_port}",
        f"{name.upper()}_API_KEY": "its-key",
    }

    heard = bench.grade({"score": 7}, model=f"{name}/m-1", environ=environ)

    assert heard.check.message.endswith("It scored 3. Thin.")
    [(asked, headers, body)] = provider.heard
    assert (asked, heard.requests) == (path, [])
    assert headers[header].endswith("its-key")
    assert QUESTION in body
    assert name == "gemini" or json.loads(body)["model"] == "m-1"
