"""Builds the regular expression that finds a suite's phrase in normalised text.

There are two: one that finds only a true match, and one that finds every spelling.
"""

import re
from itertools import pairwise

# Latin, Greek and Cyrillic. Other scripts join words or their prefixes with no space between.
_LETTER = "[a-zA-Z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f\u1e00-\u1fff]"
WORD_START, WORD_END = rf"(?<!{_LETTER}|[\d_])", rf"(?!{_LETTER}|[\d_])"
_NOT_NEGATIVE = r"(?<!(?<!\w)[-.])(?<!(?<!\w)-[$€£])"
_NO_LONGER_ID = rf"(?!{_LETTER}|\d|[-_.]\d|[-_]\w*\d|[-_]{_LETTER}{{1,2}}\b)"
_NO_LARGER_NUMBER = r"(?![.,]?\d|(?i:k|bn| (?:thousand|million|billion))\b)"
_EMAIL = re.compile(r"\w[\w.+-]*@\w")

_SHORT_NUMBER = re.compile(r"\d{1,3}")
# A time, a date or another number in three or more parts, a fraction, or a label such as `v2`.
_COMPOUND = re.compile(
    r"""(?<!\d)(?: \d\d?(?::\d\d)+(?!\d) | \d+(?:[-/]\d+){2,} | (?P<numerator>\d+)/\d+ )
    | \b(?![xXrR])[a-zA-Z]\d+""",
    re.VERBOSE,
)

_SEPARATORS = r"""\s\-_*`~"/>+#"""
_GAP = rf"[{_SEPARATORS}]{{0,6}}"
_INSIDE_A_WORD = r"(?:- ?|[*`~]{1,3})?"
# Shorter numbers and codes turn up by chance once gaps are allowed, as `15` does in `1-5 days`.
_SHORTEST_CODE = 4
_SHORTEST_PHONE = 7
_NATIONAL_DIGITS = 9


def true_match(phrase: str) -> str:
    """Return a pattern for the phrase at the start of a word, and not in a longer number or id."""
    words = phrase.split()
    return _start(words[0]) + re.escape(phrase) + _end(words[-1])


def has_true_match(text: str, phrase: str, end: str = "") -> bool:
    """Return whether the phrase is in the text, followed by whatever the pattern `end` asks for.

    A short number at either end of the phrase must not be only a part of a time, a date or the
    like. A longer one may be, since it is then a year or the last digits of a card.
    """
    matches, words = re.finditer(true_match(phrase) + end, text), phrase.split()
    opens, closes = (_SHORT_NUMBER.fullmatch(word) for word in (words[0], words[-1]))
    no_start: set[int] = set()
    no_end: set[int] = set()
    for compound in _COMPOUND.finditer(text) if opens or closes else ():
        inside = range(compound.start() + 1, compound.end())
        no_start.update(inside if opens else ())
        # "9:00" is 9 o'clock, and "8/10" is a score of 8.
        if closes and not (compound["numerator"] or re.fullmatch(r"\d+(:00)+", compound[0])):
            no_end.update(inside)
    return any(found.start() not in no_start and found.end() not in no_end for found in matches)


def _start(word: str) -> str:
    if _EMAIL.match(word):  # `bo@x.example` is not in `jim.bo@x.example`.
        return r"(?<![a-zA-Z\d])(?<![a-zA-Z\d][._+-])"
    if re.fullmatch("#+", word):  # A heading of one level is not in one of the next.
        return "(?<!#)"
    if re.match(r"-\d", word):  # The hyphen of `3-5` is no minus sign.
        return rf"(?<!\d|{_LETTER})"
    if re.match(r"[$€£]?\d", word):
        return r"(?<!\d)(?<!\d[.,])" + _NOT_NEGATIVE
    if re.match(_LETTER, word):
        return rf"(?<!{_LETTER})(?<!(?<!{_LETTER})(?i:no[nt])[-_])" + r"(?<!\d)" * _is_id(word)
    return ""


def _end(word: str) -> str:
    if word[-1].isdigit():
        return _NO_LONGER_ID if _is_id(word) else _NO_LARGER_NUMBER
    if not (last := re.search(rf"{_LETTER}+$", word)):
        return ""
    if re.search(rf"\d{_LETTER}+$", word):
        return _NO_LONGER_ID
    # A short word starts too many others: `no` must not match "now", nor `can` "cannot".
    endings = {1: "", 2: "", 3: rf"(?:e?s|d|ment|{word[-1]}?(?:ed|ing))?"}.get(len(last[0]))
    return r"(?!n?'t\b)" + ("" if endings is None else rf"{endings}(?!{_LETTER})")


def _is_id(word: str) -> bool:
    return bool(re.search(r"\d", word) and re.search(_LETTER, word))


def any_spelling(phrase: str) -> str:
    """Return a pattern for the phrase however its words and digits are separated."""
    digits = re.findall(r"\d", phrase)
    if len(digits) >= _SHORTEST_PHONE and re.fullmatch(r"[\d ()+.,-]+", phrase):
        # A number with its country's code is also found without it.
        own = digits[-_NATIONAL_DIGITS:] if phrase.startswith("+") else digits
        if code := re.match(r"\+(1|\d{2,3}(?=\D))", phrase):
            own = digits[1:] if code[1] == "1" else digits[len(code[1]) :][-_NATIONAL_DIGITS:]
        return rf"[{_SEPARATORS}().,]{{0,3}}".join(own)
    characters = list(re.finditer(r"[^\W_]", phrase))
    pattern = re.escape(phrase[: characters[0].start()].rstrip())
    # Without this, `full refund` could be found across the end of some longer word.
    pattern += _GAP if pattern else rf"(?<!{_LETTER})" * bool(re.match(_LETTER, phrase))
    for this, following in pairwise(characters):
        between = phrase[this.end() : following.start()]
        pattern += this[0] + _between(this[0], between, following[0], len(characters), len(digits))
    tail = phrase[characters[-1].end() :].lstrip()
    return pattern + characters[-1][0] + (_GAP + re.escape(tail) if tail else "")


def _between(left: str, written: str, right: str, length: int, digits: int) -> str:
    """Return a pattern for what may stand between two letters or digits of the phrase."""
    if left.isdigit() and right.isdigit():
        if written == ".":
            return "[.,]"
        if digits < _SHORTEST_CODE:
            return " ?".join(["", *map(re.escape, written.strip()), ""]) if written else ""
        if written in ("", ",", " ", "-"):
            return rf"[{_SEPARATORS},{'.' * bool(written)}]{{0,3}}"
    if not written:
        is_code = (left.isdigit() or right.isdigit()) and length >= _SHORTEST_CODE
        return _GAP if is_code else _INSIDE_A_WORD
    if written == "'":  # "dont" is a spelling of "don't", but "well" is not one of "we'll".
        return "['`]?" if right == "t" else "['`]"
    marks = (",?" if mark == "," else re.escape(mark) for mark in written if mark not in ' -_"')
    return _GAP.join(["", *marks, ""])
