"""Turns a model call into the text that a recording stores, and a stored reply back into bytes."""

import base64
import hashlib
import json
import re
from typing import Any

from evaluator import eventstream
from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.session import ModelExchange
from evaluator.replay import RecordedCall
from evaluator.secrets import Redactor

_BINARY_TYPES = ("audio/", "image/", "video/", "application/octet-stream")
_GOOGLE_PLACE = re.compile(r"/projects/[^/]+/locations/[^/]+")


def stored_call(exchange: ModelExchange, redactor: Redactor, *, judge: bool) -> RecordedCall:
    """Return the record of a call that has a reply."""
    assert exchange.reply
    content_type, body = exchange.reply.header("content-type"), exchange.reply.body
    if content_type.startswith(eventstream.CONTENT_TYPE):
        # As JSON Lines its ids can be replaced, and a secret in it can be found.
        text = "\n".join(map(json.dumps, eventstream.decode_events(body)))
    elif content_type.startswith(_BINARY_TYPES):
        text = base64.b64encode(body).decode()
    else:
        text = body.decode(errors="replace")
    return RecordedCall(
        provider=exchange.provider,
        path=stored_path(exchange.path, redactor),
        request=stored_request(exchange.request, redactor),
        status=exchange.reply.status,
        content_type=content_type,
        reply=text,
        judge=judge,
    )


def stored_reply(call: RecordedCall) -> ProviderReply:
    """Return the reply that `stored_call` recorded."""
    if call.content_type.startswith(eventstream.CONTENT_TYPE):
        body = eventstream.encode_events(map(json.loads, call.reply.splitlines()))
    elif call.content_type.startswith(_BINARY_TYPES):
        body = base64.b64decode(call.reply)
    else:
        body = call.reply.encode()
    headers = (("content-type", call.content_type),)
    return ProviderReply(status=call.status, headers=headers, body=body)


def stored_path(path: str, redactor: Redactor) -> str:
    """Leave out Google's project and region, which a replay with no credentials does not know."""
    return redactor.text(_GOOGLE_PLACE.sub("/projects/-/locations/-", path))


def stored_request(body: bytes, redactor: Redactor) -> Any:
    """Return a request's body as redacted JSON or text, or as a digest if it holds a file."""
    if body.startswith(b"--"):  # A multipart form, whose boundary is new each time.
        body = body.replace(body.partition(b"\r\n")[0], b"--")
    try:
        return redactor.data(json.loads(body))
    except UnicodeDecodeError:
        # Not in hexadecimal, which would be taken for a generated id that may change.
        return f"sha256:{base64.b32encode(hashlib.sha256(body).digest()).decode()}"
    except (ValueError, RecursionError):
        return redactor.text(body.decode(errors="replace"))
