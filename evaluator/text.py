"""Small pieces of English, and decoding of the files that people write."""

import codecs
import difflib
import fnmatch
import json
import re
from collections.abc import Iterable

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
# A runner obeys `::` at the start of a line, blanks aside, and `##[` or `##vso[` anywhere in one.
_LEADING_COMMAND = re.compile(r"^(\s*):(?=:)", re.MULTILINE)
_INNER_COMMAND = re.compile(r"##(?=(vso)?\[)")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], conjunction: str = "and", most: int = 20) -> str:
    """Join as "a, b and c"."""
    words = list(items)
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def clip(text: str, length: int = 200) -> str:
    """One line of at most `length` characters, from the start of the text."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def quote(value: object, length: int = 200) -> str:
    """Text in quotation marks and anything else as JSON, clipped to fit in a sentence."""
    if isinstance(value, str):
        return f'"{clip(value, length)}"'
    return clip(json.dumps(value, ensure_ascii=False, default=str), length)


def slug(name: str) -> str:
    """A case's name as part of a file's. Stored recordings are found by it."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:50].strip("-") or "case"


def matches_glob(name: str, glob: str) -> bool:
    """In any letter case. A name also fits itself, though it may hold `[` or `*`."""
    name, glob = name.casefold(), glob.casefold()
    return name == glob or fnmatch.fnmatchcase(name, glob)


def printable(text: str) -> str:
    """Drop what would drive a terminal, reorder a line or make XML invalid."""
    return _CONTROL.sub("", _ANSI.sub("", text))


def escape_for_log(text: str) -> str:
    """The text, unable to drive a terminal or to give a CI runner a command."""
    return _INNER_COMMAND.sub("# #", _LEADING_COMMAND.sub(r"\1: ", printable(text)))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them when none is near."""
    known = list(choices)
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Use {listing((f'`{choice}`' for choice in known), 'or', most=30)}."


def decode(data: bytes) -> str:
    """Read UTF-8, or UTF-16 or -32 as Windows saves them, with `\\n` for every line end.

    Raises UnicodeDecodeError for anything else: a legacy code page cannot be told from
    its bytes, and a wrong guess would change the user's text in silence.
    """
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    return data.decode(encoding or "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
