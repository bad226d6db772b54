"""A streamed reply, which cuts its text anywhere: an id or a secret comes in several pieces."""

import re
from collections import defaultdict
from collections.abc import Callable

_TEXT = r'":\s*"(?P<text>(?:[^"\\]|\\.)*)"'
_ANY_PIECE = re.compile(r'"(?P<field>\w+)' + _TEXT)
# The answer, in OpenAI's two APIs, Anthropic's and Gemini's. Reasoning may be signed, so it stays.
_ANSWER_PIECE = re.compile(r'"(?:content|text|arguments|partial_json|delta)' + _TEXT)


def join_stream_text(reply: str) -> str:
    """Each field's pieces put together on a line, still escaped as JSON. Reasoning counts too."""
    fields: dict[str, list[str]] = defaultdict(list)
    for field, text in _ANY_PIECE.findall(reply):
        fields[field].append(text)
    return "\n".join(map("".join, fields.values()))


def sub_across_chunks(pattern: str, replacement: Callable[[re.Match[str]], str], reply: str) -> str:
    """Like `re.sub` on the joined answer. A replacement goes whole into its match's first piece."""
    places = [at for piece in _ANSWER_PIECE.finditer(reply) for at in range(*piece.span("text"))]
    characters = list(reply)
    for found in re.finditer(pattern, "".join(reply[at] for at in places)):
        for at in places[found.start() : found.end()]:
            characters[at] = ""
        characters[places[found.start()]] = replacement(found)
    return "".join(characters)
