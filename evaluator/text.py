"""Helpers for wording messages, making text safe to print, and decoding users' files."""

import difflib
import fnmatch
import io
import json
import re
from collections.abc import Iterable
from typing import Literal

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# A runner obeys `::` at the start of a line, blanks aside, and `##[` or `##vso[` anywhere in one.
_LEADING_COMMAND = re.compile(r"^(\s*):(?=:)", re.MULTILINE)
_INNER_COMMAND = re.compile(r"##(?=(vso)?\[)")


def count(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, such as "1 case" or "1,200 cases"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], conjunction: str = "and", most: int = 20) -> str:
    """Join the items as "a, b and c". Those after the first `most` are only counted."""
    words = list(items)
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def clip(text: str, length: int = 200) -> str:
    """Put the text on one line, and cut it to at most `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def quote(value: object, length: int = 200) -> str:
    """Show text in quotation marks and anything else as JSON, cut to fit in a sentence."""
    if isinstance(value, str):
        return f'"{clip(value, length)}"'
    return clip(json.dumps(value, ensure_ascii=False, default=str), length)


def slug(name: str) -> str:
    """Turn a case's name into part of a file name. Stored recordings are looked up by this."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:50].strip("-") or "case"


def matches_glob(name: str, glob: str) -> bool:
    """Match a name against a glob in any letter case. Any name also matches itself."""
    name, glob = name.casefold(), glob.casefold()
    return name == glob or fnmatch.fnmatchcase(name, glob)


def printable(text: str) -> str:
    """Remove characters that would control a terminal, reorder a line or make XML invalid."""
    return _CONTROL.sub("", _ANSI.sub("", text))


def escape_for_log(text: str) -> str:
    """Make text safe for a log, where it must not control a terminal or command a CI runner."""
    return _INNER_COMMAND.sub("# #", _LEADING_COMMAND.sub(r"\1: ", printable(text)))


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or all of them if none is close."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Use {listing((f'`{choice}`' for choice in known), 'or', most=30)}."


def decode(data: bytes, errors: Literal["strict", "replace"] = "strict") -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a byte order mark. Lines end in `\\n`.

    Anything else raises UnicodeDecodeError: a legacy code page cannot be recognised from its
    bytes, and a wrong guess would silently change the user's text.
    """
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()
