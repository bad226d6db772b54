"""Matches the regular expressions that a suite gives, and refuses those that test nothing."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from evaluator.schema import Pattern
from evaluator.text import quote

_SECONDS = 1

_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
_CONDITION = re.compile(r"[$^]|\\[bBAZ]|\(\?(?:<?[=!]|\()")
_SET_OF_WORDS = re.compile(r"\[[^\W\d]{2,}(?: \w+)*(?:\|[\w ]{2,})+\]")
_DOUBLED_BACKSLASH = re.compile(r"(?<!\\)\\\\(?:[dws][+*{]|b$)|^(?:\(\?i\))?\\\\b")
_REGEX_SYNTAX = re.compile(
    r"\(\?i\)|\\[dws][+*{]|^\\b.*\\b$|\w\.[*+]\w|\[0-9\]|\[A-Z\]"
    r"|^\w[\w ]*(?<! )(?:\|\w[\w ]*)+$|\(\w[\w ]*(?<! )(?:\|\w[\w ]*)+\)|^\*@\w|^\^[A-Za-z]{2}"
)
_LABEL = re.compile(r"(?:\(\?i\))*\^.+:")
_OPENING_EXCLUSION = re.compile(r"\A((?:\(\?i\))?\^\(\?!)\.\*(?![?+])")
_LETTER_RANGE = re.compile(r"\[[^\]]*[a-zA-Z]-[a-zA-Z]|\\[pP]\{")


def matches_of(pattern: str, text: str) -> list[str]:
    """Return every match of the pattern, or raise TimeoutError if that takes too long.

    This uses `regex` because `re` has no time limit, and one pattern could freeze the whole run.
    """
    import regex

    try:
        return [match[0] for match in regex.finditer(pattern, text, timeout=_SECONDS)]
    except TimeoutError:
        raise TimeoutError(f"/{pattern}/ took over {_SECONDS} s. Simplify it.") from None


def why_ban_is_disarmed(pattern: str) -> str | None:
    """If a banned pattern has a slip that keeps it from ever matching, say how to mend it."""
    if _DOUBLED_BACKSLASH.search(pattern):
        return "a doubled backslash matches a real one: write it once, inside single quotes"
    if re.fullmatch(r"/.+/[gimsx]{1,3}", pattern):
        return (
            "the slashes would be matched as text: take them out, and write `(?i)` to ignore case"
        )
    if re.search(r"\$(?:[\w(]|\\d|\[)|\w\^", _syntax_of(pattern)) and "(?x" not in pattern:
        return r"`$` and `^` mean the ends of the text, so this never matches: write `\$` or `\^`"
    return None


def looks_like_a_pattern(text: str) -> bool:
    """Return whether a plain text seems to have been meant as a regular expression."""
    return bool(_REGEX_SYNTAX.search(text))


def why_text_is_disarmed(banned: Iterable[str]) -> str | None:
    """If one of these banned texts was meant as a pattern, say that it is not taken as one."""
    for text in filter(looks_like_a_pattern, banned):
        return (
            f"{quote(text)} is taken as plain text, and would never be found: ban an exact "
            "text, or write a `python` check"
        )
    return None


def ignoring_case(pattern: str) -> str:
    """Make a pattern ignore letter case, unless it tells the cases apart, as `[A-Z]` does."""
    return pattern if _LETTER_RANGE.search(pattern) else f"(?i){pattern}"


def on_any_line(pattern: str) -> str:
    """Let a pattern for a label, such as `^Thought:`, match at the start of any line."""
    return f"(?m){pattern}" if _LABEL.fullmatch(pattern) else pattern


def looking_at_every_line(pattern: str) -> str:
    """Make `^(?!.*refund)` mean that no line has the word. Its `.` would stop at a line break."""
    return _OPENING_EXCLUSION.sub(r"\1(?s:.*)", pattern)


def _syntax_of(pattern: str) -> str:
    """Empty the pattern's sets and hide its escaped punctuation, which leaves its operators."""
    return _ESCAPE_OR_SET.sub(
        lambda found: "[]" if found[0][0] == "[" else found[0] if found[0][1].isalpha() else "x",
        pattern,
    )


def _is_selective(pattern: str) -> str:
    if any(map(_SET_OF_WORDS.fullmatch, _ESCAPE_OR_SET.findall(pattern))):
        raise ValueError("`[a|b]` matches any one of those letters: write `(a|b)` for a choice")
    # Every text has a start and an end, so one anchor alone sets no condition.
    syntax = re.sub(r"^\(\?\w+\)", "", _syntax_of(pattern))
    unanchored = syntax[1:] if syntax.startswith("^") else syntax.removesuffix("$")
    if not _CONDITION.search(unanchored) and re.search(pattern, ""):
        raise ValueError(
            r"this pattern is found in every text: use `+` in place of `*` or `?`, remove any "
            r"stray `|`, or write `\S` for any answer"
        )
    return pattern


SelectivePattern = Annotated[Pattern, AfterValidator(_is_selective)]
"""A regular expression that some texts do not match."""
