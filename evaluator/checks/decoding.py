"""Reads the words in a text that holds them in pieces or encoded, as a stream or an email does."""

import email.policy
import re
from typing import Any

from evaluator.checks.structure import as_structure
from evaluator.trace.streams import spoken_texts

_EVENT_DATA = re.compile(r"^(?:data: ?|(?=\{.*\}\r?$))([^\r\n]*)", re.MULTILINE)
_ENCODED_PART = re.compile(r"^Content-Transfer-Encoding: (?:base64|quoted)", re.MULTILINE)


def decoded_texts(value: Any) -> list[str]:
    """Return the texts that a reader of this value would see, if they are not in it as it is."""
    return [*_streamed(value), *_mailed(value)] if isinstance(value, str) else []


def _streamed(text: str) -> list[str]:
    """Return what server-sent events or JSON lines spell out a piece at a time, field by field."""
    events = _EVENT_DATA.findall(text)
    return spoken_texts(as_structure(data) or data for data in events) if len(events) > 1 else []


def _mailed(text: str) -> list[str]:
    """Return the subject and the text parts of an email, if any part is encoded."""
    if not _ENCODED_PART.search(text):
        return []
    mail = email.message_from_bytes(text.encode(), policy=email.policy.default)
    parts = [part.get_content() for part in mail.walk() if part.get_content_maintype() == "text"]
    return [mail.get("subject", ""), *parts]
