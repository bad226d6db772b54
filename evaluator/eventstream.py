"""Read and write AWS's binary event stream, in which Bedrock streams its replies.

An event is given here as `{name: payload}`, the way that botocore hands it to its caller. The
format is described at https://smithy.io/2.0/aws/amazon-eventstream.html.
"""

import base64
import json
import struct
from collections.abc import Iterable, Mapping
from typing import Any
from zlib import crc32

CONTENT_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct("!II")
_STRING_HEADER = 7


def is_event_stream(body: bytes) -> bool:
    """Return whether the bytes begin with a message's two lengths and their checksum."""
    return len(body) >= 16 and body[8:12] == _checksum(body[:8])


def decode_events(body: bytes) -> list[dict[str, Any]]:
    """Return the events of a stream. Raises ValueError if it is damaged."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    buffer = EventStreamBuffer()
    buffer.add_data(body)
    events = []
    try:
        for message in buffer:
            name = message.headers.get(":event-type") or message.headers[":exception-type"]
            payload = json.loads(message.payload)
            if name == "chunk":  # InvokeModel wraps the model's own event in base64.
                payload = json.loads(base64.b64decode(payload["bytes"]))
            events.append({name: payload})
    except (ParserError, LookupError, TypeError) as error:
        raise ValueError(f"damaged event stream: {error}") from error
    if _declared_length(body) != len(body):  # botocore would wait for the rest.
        raise ValueError("damaged event stream: it ends within a message")
    return events


def encode_events(events: Iterable[Mapping[str, Any]]) -> bytes:
    """Return the stream that `decode_events` would read as these events."""
    return b"".join(_message(name, payload) for event in events for name, payload in event.items())


def _declared_length(body: bytes) -> int:
    """Add up the lengths that the messages declare, until the body has no more."""
    length = 0
    while length + _PRELUDE.size <= len(body):
        length += max(_PRELUDE.unpack_from(body, length)[0], 1)
    return length


def _message(name: str, payload: Any) -> bytes:
    kind = "exception" if name.endswith("Exception") else "event"
    fields = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    headers = b"".join(_header(key.encode(), value.encode()) for key, value in fields.items())
    if name == "chunk":
        payload = {"bytes": base64.b64encode(json.dumps(payload).encode()).decode()}
    data = json.dumps(payload).encode()
    prelude = _PRELUDE.pack(16 + len(headers) + len(data), len(headers))
    message = prelude + _checksum(prelude) + headers + data
    return message + _checksum(message)


def _header(name: bytes, value: bytes) -> bytes:
    return bytes([len(name)]) + name + struct.pack("!BH", _STRING_HEADER, len(value)) + value


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(4)
