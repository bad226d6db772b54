"""HTTP requests to model providers and their replies, each held whole in memory."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from evaluator.worker.protocol import SPAN_HEADER

Headers = tuple[tuple[str, str], ...]

_CONNECTION_HEADERS = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "content-encoding", "accept-encoding", "set-cookie", SPAN_HEADER),
    *("proxy-authorization", "proxy-connection"),
}
_STREAMS = ("text/event-stream", "application/x-ndjson")
_GENERATES = re.compile(
    r"(completions|responses|messages|generateContent|api/(chat|generate))$", re.I
)
_EMBEDS = re.compile(r"embed[^/]*$", re.I)
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)")


def end_to_end_headers(headers: Mapping[str, str]) -> Headers:
    """Return the headers to forward, leaving out those that describe a single connection."""
    return tuple(pair for pair in headers.items() if pair[0].lower() not in _CONNECTION_HEADERS)


@dataclass(frozen=True, kw_only=True)
class ProviderRequest:
    """An HTTP request from a trial to a model provider. It still holds the placeholder key."""

    provider: str
    method: str
    path: str
    query: Mapping[str, str]
    headers: Headers
    body: bytes

    @property
    def generates(self) -> bool:
        """Whether the request asks a model to generate text."""
        return self.method == "POST" and bool(_GENERATES.search(self.path))

    @property
    def uses_a_model(self) -> bool:
        """Whether the request runs a model. Counting tokens and listing models do not."""
        return self.generates or (self.method == "POST" and bool(_EMBEDS.search(self.path)))

    @cached_property
    def model(self) -> str:
        """The model named in the body or the path, or an empty string."""
        try:
            return str(json.loads(self.body)["model"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return found[1] if (found := _MODEL_IN_PATH.search(self.path)) else ""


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
        headers = (("content-type", "application/json"), ("x-should-retry", "false"))
        return cls(status=status, headers=headers, body=json.dumps({"error": error}).encode())

    @property
    def is_stream(self) -> bool:
        return self.header("content-type").lower().startswith(_STREAMS)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")
