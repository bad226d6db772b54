"""A streamed reply, which cuts its text anywhere: an id or a secret comes in several pieces."""

import re
from collections.abc import Callable

# The fields that carry those pieces, in OpenAI's two APIs, Anthropic's and Gemini's.
_PIECE = re.compile(r'"(?:content|text|arguments|partial_json|delta)":\s*"((?:[^"\\]|\\.)*)"')


def joined(reply: str) -> str:
    """The text that a client would put together, still escaped as JSON."""
    return "".join(_PIECE.findall(reply))


def sub_across_pieces(pattern: str, replacement: Callable[[re.Match[str]], str], reply: str) -> str:
    """Like `re.sub` on the joined text. A replacement goes whole into its match's first piece."""
    places = [at for piece in _PIECE.finditer(reply) for at in range(*piece.span(1))]
    characters = list(reply)
    for found in re.finditer(pattern, joined(reply)):
        for at in places[found.start() : found.end()]:
            characters[at] = ""
        characters[places[found.start()]] = replacement(found)
    return "".join(characters)
