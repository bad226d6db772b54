"""Escapes untrusted text for GitHub's Markdown, so that it is shown and never interpreted."""

import re

from evaluator.text import clip, printable

# GitHub finds mentions, references, links, emoji and formulas after it has parsed the
# Markdown, so no escape disarms them. It leaves code alone, so such words are shown as code.
_ACTIVE = re.compile(r"@[\w.-]|#\d|\bGH-\d|://|www\.|:[\w+-]+:|\$(?!\d)", re.IGNORECASE)
_PIECE = re.compile(r"`(?P<code>[^`]+)`|[^\s`]+|.")
_MARKUP = re.compile(r"[\\*\[\]<>&~#]|(?<![^\W_])_|_(?![^\W_])")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)])")


def prose(text: str, length: int = 600) -> str:
    """Escape text as one line. Words in backticks are shown as code; no other markup works."""
    line = ""
    for piece in _PIECE.finditer(clip(printable(text), length)):
        if piece["code"] or _ACTIVE.search(piece[0]):
            # Two code spans that touch would read as one longer fence.
            line += (" " if line.endswith("`") else "") + f"`{piece['code'] or piece[0]}`"
        else:
            line += _MARKUP.sub(r"\\\g<0>", piece[0]).replace("`", "&#96;")
    return _STARTS_A_BLOCK.sub(r"\1\\\2", line)


def cell(text: str, length: int = 120) -> str:
    """Escape text for a table cell, where a pipe would end the cell even inside a code span."""
    return prose(text, length).replace("|", r"\|")


def code(text: str, length: int = 120) -> str:
    """Show text as inline code."""
    line = clip(printable(text).replace("`", "'"), length)
    return f"`{line}`" if line else ""


def fenced(text: str, language: str = "text") -> str:
    """Show text as a code block, with a fence longer than any run of backticks inside it."""
    text = printable(text).strip("\n")
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"
