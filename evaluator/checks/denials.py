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


def is_only_denied(value: Any, phrase: str) -> bool:
    """Return whether the phrase is in the value, and is said not to be so wherever it stands."""
    wanted = re.escape(_plain(phrase))
    denial = re.compile(rf"(?P<action>{_ACTION} {wanted})|{_NOT}{_BE} {wanted}(?!\w)")
    texts = [_plain(text) for text in field_values(as_structure(value) or value)]
    rest = [denial.sub(lambda found: found["action"] or "", text) for text in texts]
    return rest != texts and not any(CLAIM.finds(text, phrase) for text in rest)


def _plain(text: str) -> str:
    return without_emphasis(normalise(text)).casefold()
