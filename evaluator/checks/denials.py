"""Recognises a text that holds a phrase only to deny it, as "not approved" holds "approved"."""

import re
from typing import Any

from evaluator.checks.matching import CLAIM
from evaluator.checks.spellings import normalise, without_emphasis
from evaluator.checks.structure import as_structure, field_values

# After a verb such as "can" or "do" comes an action, which a refusal names: "I cannot refund it".
_ACTION = r"\b(?:do|does|did|can?|could|will|wo|would|shall|should|must|may|might) ?(?:not|n't)"
_NOT = r"(?:\bnot|\bcannot|n't|\bno longer|\b(?:was|were|has|have|had) never)"
_BE = r"(?: (?:yet|be|been|being))*"
# The rest of a label in a form, as in "Eligible for a refund: No".
_ANSWERED_NO = r"(?: \w+){0,3} ?[:?|] ?(?:no|false)(?! \w|\w)"
_AFTER_NO = re.compile(r"(?:(?<=\bno)|(?<=\bfalse))(?=[ *]*\r?\n)", re.IGNORECASE)


def is_only_denied(value: Any, phrase: str) -> bool:
    """Return whether the phrase is in the value, and is said not to be so wherever it stands."""
    wanted = re.escape(_plain(phrase))
    before = rf"(?P<action>{_ACTION} {wanted})|{_NOT}{_BE} {wanted}(?!\w)"
    denial = re.compile(rf"{before}|{wanted}{_ANSWERED_NO}")
    texts = [_plain(text) for text in field_values(as_structure(value) or value)]
    rest = [denial.sub(lambda found: found["action"] or "", text) for text in texts]
    return rest != texts and not any(CLAIM.finds(text, phrase) for text in rest)


def _plain(text: str) -> str:
    lines = _AFTER_NO.sub(".", text)  # Otherwise the next line would read as part of that answer.
    return without_emphasis(normalise(lines)).casefold()
