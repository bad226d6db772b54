"""Converts between a trial's requests to services and what a recording keeps of them."""

import base64
import json
import re
from collections.abc import Sequence
from typing import Any

from evaluator.credentials import credentials_in, is_credential_header, mask_credentials
from evaluator.gateway.proxy.exchange import (
    LARGEST_RECORDED_BODY,
    LARGEST_RECORDING,
    ServiceExchange,
    ServiceReply,
    ServiceRequest,
    parse_body,
)
from evaluator.replay.recording import RecordedRequest
from evaluator.replay.services import READ_METHODS, ServicePlayer
from evaluator.secrets import Redactor
from evaluator.text import clip

# These describe one moment or one connection, and would only make recordings differ.
_UNRECORDED_HEADERS = ("date", "server", "age", "via", "alt-svc", "www-authenticate")
# A replay sets no cookies, so it cannot expect these headers.
_FROM_COOKIES = re.compile("cookie|[cx]srf", re.IGNORECASE)
_NO_CREDENTIAL = re.compile(r"(?:bearer|token|basic)?\s*(?:none)?", re.IGNORECASE)


class CannotRecord(Exception):
    """A trial's traffic cannot be recorded faithfully. The message is a clause to follow "as"."""


class ServiceRecorder:
    """Prepares the requests of one finished trial for its recording, with no credentials."""

    def __init__(self, exchanges: Sequence[ServiceExchange], secrets: Redactor) -> None:
        self._exchanges = [e for e in exchanges if e.mode == "record" and not e.is_model_call]
        self._secrets, self._sent = secrets, _sent_credentials(exchanges)
        self.issued = Redactor(
            found
            for reply in (each.reply for each in self._exchanges if each.reply)
            for found in credentials_in(
                {"body": parse_body(reply.headers, reply.body)}, reply.headers
            )
        )
        """Masks the tokens that the services issued, which a tool may have shown to a model."""

    def records(self) -> list[RecordedRequest]:
        """Raises CannotRecord. A failed request that the crew then repeated is left out."""
        size = sum(e.reply_bytes + len(e.request.body) for e in self._exchanges if e.request)
        largest = max((each.reply_bytes for each in self._exchanges), default=0)
        if size > LARGEST_RECORDING and largest <= LARGEST_RECORDED_BODY:
            limit = LARGEST_RECORDING >> 20
            raise CannotRecord(f"its traffic with recorded hosts is over the limit of {limit} MB")
        kept = [each for each in self._exchanges if not _was_outage(each)]
        writes = [e for e in kept if e.request and e.request.method not in READ_METHODS]
        return [
            self._record(each, sum((w.ended or w.started) < each.started for w in writes))
            for each in kept
        ]

    def _record(self, exchange: ServiceExchange, writes_before: int) -> RecordedRequest:
        request, reply, limit = exchange.request, exchange.reply, LARGEST_RECORDED_BODY >> 20
        if not request:
            raise CannotRecord(f"its connection to {exchange.label} could not be read")
        if not request.is_complete or exchange.reply_bytes > LARGEST_RECORDED_BODY:
            what = "a reply from" if request.is_complete else "a request to"
            raise CannotRecord(f"{what} {exchange.label} is over the limit of {limit} MB")
        if not reply:
            raise CannotRecord(f"the crew did not read a reply from {exchange.label} to its end")
        text, is_base64 = self._reply_text(exchange, reply)
        unwanted = (*_UNRECORDED_HEADERS, "" if request.method == "HEAD" else "content-length")
        return RecordedRequest(
            request=self.issued.data(self._sent.data(self._secrets.data(_to_match(request)))),
            status=reply.status,
            headers=[
                (name.lower(), self._mask(self._secrets.text(value)))
                for name, value in reply.headers
                if name.lower() not in unwanted and not is_credential_header(name)
            ],
            reply=text,
            is_base64=is_base64,
            writes_before=writes_before,
        )

    def _reply_text(self, exchange: ServiceExchange, reply: ServiceReply) -> tuple[str, bool]:
        """Return the body as text, and whether that is base64."""
        try:
            return self._mask(self._secrets.text(reply.body.decode())), False
        except UnicodeDecodeError:
            raw = reply.body.decode("latin-1")
        if self._mask(self._secrets.text(raw)) != raw:
            raise CannotRecord(f"a binary reply from {exchange.label} holds a secret")
        return base64.b64encode(reply.body).decode(), True

    def _mask(self, text: str) -> str:
        return self.issued.text(self._sent.text(text))


class ServiceReplay:
    """Answers one trial's requests to recorded hosts, and keeps the first that it could not."""

    def __init__(self, player: ServicePlayer, secrets: Redactor) -> None:
        self._player, self._secrets = player, secrets
        self._seen: list[ServiceExchange] = []
        self.missed: ServiceExchange | None = None
        self.diff = ""
        """How the request in `missed` differs from the nearest recorded one."""

    def answer(self, exchange: ServiceExchange) -> ServiceReply | None:
        self._seen.append(exchange)
        if not (exchange.request and exchange.request.is_complete):
            self.missed = self.missed or exchange
            return None
        described = self._secrets.data(_to_match(exchange.request))
        sent = _sent_credentials(self._seen).data(described)
        if found := self._player.answer(sent):
            recorded, body = found
            return ServiceReply(status=recorded.status, headers=tuple(recorded.headers), body=body)
        if not self.missed:
            lines = [("-", self._player.nearest(sent)), ("+", sent)]
            self.missed = exchange
            self.diff = "\n".join(f"{sign} {_one_line(each)}" for sign, each in lines if each)
        return None


def _to_match(request: ServiceRequest) -> dict[str, Any]:
    """Return what a replay compares of a request.

    Headers are not kept, but a tool that stops sending its key must not get the recorded success.
    """
    is_signed_in = any(
        is_credential_header(name)
        and not _FROM_COOKIES.search(name)
        and not _NO_CREDENTIAL.fullmatch(value)
        for name, value in request.headers
    )
    return mask_credentials(request.describe()) | ({"signed_in": True} if is_signed_in else {})


def _sent_credentials(exchanges: Sequence[ServiceExchange]) -> Redactor:
    """Return a redactor for the credentials that these requests carried."""
    requests = (exchange.request for exchange in exchanges if exchange.request)
    return Redactor(found for r in requests for found in credentials_in(r.describe(), r.headers))


def _was_outage(exchange: ServiceExchange) -> bool:
    return exchange.state in ("unreachable", "abandoned") or (exchange.status or 0) >= 500


def _one_line(request: dict[str, Any]) -> str:
    parts = [
        json.dumps(request[name], ensure_ascii=False) for name in ("query", "body") if request[name]
    ]
    line = clip(" ".join([request["method"], request["url"], *parts]), 400)
    return f"{line} (with credentials)" if request.get("signed_in") else line
