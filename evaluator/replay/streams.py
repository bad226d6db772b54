"""Search and edit a streamed reply, in which an id or a secret may span several chunks."""

import re
from collections import defaultdict
from collections.abc import Callable

_TEXT = r'":\s*"(?P<text>(?:[^"\\]|\\.)*)"'
_ANY_PIECE = re.compile(r'"(?P<field>\w+)' + _TEXT)
# The fields that hold the answer in each API. Reasoning is not edited, because it may be signed.
_ANSWER_PIECE = re.compile(r'"(?:content|text|arguments|partial_json|delta|input)' + _TEXT)


def join_stream_text(reply: str) -> str:
    """Join the chunks of each text field, reasoning included, into one JSON-escaped line."""
    fields: dict[str, list[str]] = defaultdict(list)
    for field, text in _ANY_PIECE.findall(reply):
        fields[field].append(text)
    return "\n".join(map("".join, fields.values()))


def sub_across_chunks(pattern: str, replacement: Callable[[re.Match[str]], str], reply: str) -> str:
    """Apply `re.sub` to the joined answer, putting each replacement in its first chunk."""
    places = [at for piece in _ANSWER_PIECE.finditer(reply) for at in range(*piece.span("text"))]
    characters = list(reply)
    for found in re.finditer(pattern, "".join(reply[at] for at in places)):
        for at in places[found.start() : found.end()]:
            characters[at] = ""
        characters[places[found.start()]] = replacement(found)
    return "".join(characters)
