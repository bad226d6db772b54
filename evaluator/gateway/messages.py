"""A request and its reply as whole values, apart from the connections that carried them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from evaluator.worker.protocol import SPAN_HEADER

Headers = tuple[tuple[str, str], ...]

_OWN_HEADERS = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "content-encoding", "accept-encoding", "set-cookie", SPAN_HEADER),
}
_STREAMS = ("text/event-stream", "application/x-ndjson")
_GENERATES = re.compile(
    r"(completions|responses|messages|generateContent|api/(chat|generate))$", re.I
)
_EMBEDS = re.compile(r"embed[^/]*$", re.I)
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)")


def end_to_end_headers(headers: Mapping[str, str]) -> Headers:
    """Without those that belong to one connection."""
    return tuple(pair for pair in headers.items() if pair[0].lower() not in _OWN_HEADERS)


@dataclass(frozen=True, kw_only=True)
class ProviderRequest:
    """What a client asked. Its key is still the placeholder."""

    provider: str
    method: str
    path: str
    query: Mapping[str, str]
    headers: Headers
    body: bytes

    @property
    def generates(self) -> bool:
        return self.method == "POST" and bool(_GENERATES.search(self.path))

    @property
    def uses_a_model(self) -> bool:
        """A token count or a list of models does not."""
        return self.generates or (self.method == "POST" and bool(_EMBEDS.search(self.path)))

    @cached_property
    def model(self) -> str:
        try:
            return str(json.loads(self.body)["model"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return found[1] if (found := _MODEL_IN_PATH.search(self.path)) else ""


@dataclass(frozen=True, kw_only=True)
class ProviderReply:
    status: int
    headers: Headers
    body: bytes

    @classmethod
    def refusing(cls, status: int, message: str) -> "ProviderReply":
        """The gateway's own word, in a shape that every provider's client can read."""
        error = {"message": f"crewgate: {message}", "type": "crewgate", "code": status}
        headers = (("content-type", "application/json"), ("x-should-retry", "false"))
        return cls(status=status, headers=headers, body=json.dumps({"error": error}).encode())

    @property
    def is_stream(self) -> bool:
        return self.header("content-type").lower().startswith(_STREAMS)

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")
