"""A stand-in on loopback for Patronus, or for an evaluator of the user's own."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OWN_KEY, PATRONUS_KEY = "the-tone-key-0123456789", "the-patronus-key-0123456789"
HANG = object()


@dataclass
class HeardRequest:
    path: str
    headers: Message
    body: dict


def patronus_reply(passes, **changes):
    """Patronus's reply for one evaluator. `changes` replace fields of its result."""
    named = {"evaluator_id": "lynx-large-2024-07-23", "criteria": "patronus:hallucination"}
    evaluation = named | {
        "pass": passes,
        "score_raw": 0.99,
        "explanation": "It compared the answer with the context.",
        "evaluator_family": "Lynx",
        "evaluator_profile_public_id": "1",
    }
    result = named | {"status": "success", "error_message": None, "evaluation_result": evaluation}
    return {"results": [result | changes]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        heard, replies = self.server.heard, self.server.replies
        heard.append(HeardRequest(self.path, self.headers, body))
        reply = replies[min(len(heard), len(replies)) - 1]
        if reply is HANG:
            time.sleep(0.3)
            return
        status, reply = reply if isinstance(reply, tuple) else (200, reply)
        reply = reply(body) if callable(reply) else reply
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def outside_judge(*replies):
    """Serve the replies in turn, and then the last for ever.

    Each is JSON, bytes or a function of the request, perhaps after a status. The server's `environ`
    makes it both Patronus and the evaluator `tone`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.heard, server.replies = [], replies
        server.environ = {
            "CREWGATE_JUDGE_TONE_URL": f"{url}/grade/?team=a",
            "CREWGATE_JUDGE_TONE_KEY": OWN_KEY,
            "PATRONUS_API_URL": url,
            "PATRONUS_API_KEY": PATRONUS_KEY,
        }
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
