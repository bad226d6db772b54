"""Recognises a text that holds a phrase only to deny it, as "not approved" holds "approved"."""

import re
from typing import Any

from evaluator.checks.matching import CLAIM
from evaluator.checks.spellings import normalise, with_cells_labelled, without_emphasis
from evaluator.checks.structure import as_structure, field_values

# Only a state can be denied. A name or a topic is there just the same: "This is not legal advice."
_A_STATE = re.compile(
    r"(?:[a-z]{2,}(?:ed|able|ible|ful)|paid|sent|found|valid|compliant|complete|safe|in stock)\b"
)
_HAS = r"(?:is|are|was|were|has|have|had)"
_NOT = (
    rf"(?:\bnot|\bcannot|n't|\bno longer|\b{_HAS} never"
    r"|(?<!with )(?<!ha[ds] )(?<!have )"
    rf"\b(?:no \w+|(?:neither|none|nothing)(?: \w+){{0,4}}) {_HAS})"
)
_BE = r"(?: (?:yet|be|been|being|(?!only)\w+ly))*"
# The rest of a label in a form, as in "Eligible for a refund: No".
_ANSWERED_NO = r"(?: \w+){0,3} ?[:?|] ?(?:no|false)(?! \w|\w)"
_AFTER_NO = re.compile(r"(?:(?<=\bno)|(?<=\bfalse))(?=[ *]*\r?\n)", re.IGNORECASE)


def is_only_denied(value: Any, phrase: str) -> bool:
    """Return whether the phrase is in the value, and is said not to be so wherever it stands."""
    if not _A_STATE.match(_plain(phrase)):
        return False
    wanted = re.escape(_plain(phrase))
    before = rf"{_NOT}{_BE} {wanted}(?!\w)"
    denial = re.compile(rf"{before}|{wanted}{_ANSWERED_NO}")
    written = list(field_values(as_structure(value) or value))
    # A table's labels may be in its first column, or in its first row.
    for texts in (written, [with_cells_labelled(text, "|") for text in written]):
        rest = [denial.subn("", _plain(text)) for text in texts]
        if any(count for _, count in rest) and not any(CLAIM.finds(t, phrase) for t, _ in rest):
            return True
    return False


def _plain(text: str) -> str:
    lines = _AFTER_NO.sub(".", text)  # Otherwise the next line would read as part of that answer.
    return without_emphasis(normalise(lines)).casefold()
