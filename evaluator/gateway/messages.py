"""HTTP requests to model providers and their replies, each held whole in memory."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from yarl import URL

from evaluator import eventstream
from evaluator.gateway.model_calls import body_fields
from evaluator.worker.protocol import SPAN_HEADER

Headers = tuple[tuple[str, str], ...]

_CONNECTION_HEADERS = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "content-encoding", "accept-encoding", "set-cookie", SPAN_HEADER),
    *("proxy-authorization", "proxy-connection"),
}
_STREAMS = ("text/event-stream", "application/x-ndjson", eventstream.CONTENT_TYPE)
_GENERATES = re.compile(
    r"(completions|responses|messages|generateContent|api/(chat|generate)|/converse(-stream)?)$"
    r"|(?<!count-tokens):(stream)?rawPredict$|/model/(?!.*(embed|image|canvas|stab)).+/invoke[\w-]*$",
    re.I,
)
_MAKES_OTHER_OUTPUT = re.compile(
    r"(embed[^/]*|:predict|/invoke|/images/\w+|/audio/(speech|transcriptions|translations))$", re.I
)
MODEL_IN_PATH = re.compile(
    r"(?<=/model/).+(?=/(converse|invoke|count-tokens))|(?:(?<=/models/)|(?<=/deployments/))[^/:]+"
)
"""Finds the model in the path of a call to Bedrock, or to Gemini, Vertex AI or Azure."""


def end_to_end_headers(headers: Mapping[str, str]) -> Headers:
    """Return the headers to forward, leaving out those that describe a single connection."""
    return tuple(pair for pair in headers.items() if pair[0].lower() not in _CONNECTION_HEADERS)


@dataclass(frozen=True, kw_only=True)
class ProviderRequest:
    """An HTTP request from a trial to a model provider. It holds no key of the gateway's."""

    provider: str
    method: str
    path: str
    query: Mapping[str, str]
    headers: Headers
    body: bytes
    url: URL | None = None
    """The URL that the crew asked for. It is None if that was the gateway's own."""

    @property
    def generates(self) -> bool:
        """Whether the request asks a model to generate text."""
        return self.method == "POST" and bool(_GENERATES.search(self.path))

    @property
    def uses_a_model(self) -> bool:
        """Whether the request runs a model. Counting tokens and listing models do not."""
        return self.generates or (
            self.method == "POST" and bool(_MAKES_OTHER_OUTPUT.search(self.path))
        )

    @property
    def expects_json(self) -> bool:
        """Whether only JSON is a proper reply. Speech and transcripts come in other formats."""
        return "/audio/" not in self.path

    @cached_property
    def model(self) -> str:
        """The model named in the body or the path, or an empty string."""
        in_path = MODEL_IN_PATH.search(self.path)
        return str(body_fields(self.body).get("model") or (in_path[0] if in_path else ""))

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")


@dataclass(frozen=True, kw_only=True)
class ProviderReply:
    """A complete HTTP reply to a model request, from a provider, a recording or the gateway."""

    status: int
    headers: Headers
    body: bytes

    @classmethod
    def refusing(cls, status: int, message: str) -> "ProviderReply":
        """Build an error reply from the gateway, in a shape that every provider's client reads."""
        error = {"message": f"crewgate: {message}", "type": "crewgate", "code": status}
        body = json.dumps({"error": error, "message": error["message"]}).encode()
        headers = (("content-type", "application/json"), ("x-should-retry", "false"))
        return cls(status=status, headers=headers, body=body)

    @property
    def is_stream(self) -> bool:
        return self.header("content-type").lower().startswith(_STREAMS)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")
