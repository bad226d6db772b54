"""Recognises a banned value that was meant as a rule, and so would never equal anything.

`with` and `equals` take exact values. A ban on `> 100` or `*@gmail.com` would always pass.
"""

import contextlib
import re
from fnmatch import fnmatchcase
from typing import Any

from evaluator.checks.matching import BAN
from evaluator.checks.patterns import looks_like_a_pattern
from evaluator.checks.structure import as_structure, as_text
from evaluator.text import quote

_COMPARISON = re.compile(r"[<>]=? ?[-$€£]?\d[\d.,]*|!= ?\S+")
# Two words with a comma between them are usually a phrase, such as "Yes, absolutely".
_WORD_LIST = re.compile(r"[^\W\d]+(?:, ?[^\W\d]+){2,}")
_WORD_PER_LINE = re.compile(r"\w+(?:\n\w+)+\n?")
_IN_WILDCARDS = re.compile(r"\*?(?P<text>\w[^*]+)(?<! )\*")
_OPERATORS = {
    *("min", "max", "minimum", "maximum", "gt", "gte", "lt", "lte", "not", "in"),
    *("equals", "contains", "contains_any", "excludes", "matches", "pattern", "regex"),
}


def describe_disarmed_value(banned: Any, actual: Any) -> str | None:
    """Given a value that a ban did not match, say if that is only due to how the ban is written."""
    structure = as_structure(actual)
    if isinstance(banned, dict) and isinstance(structure, dict):
        return describe_disarmed_fields(banned, structure) or _describe_rename(banned, structure)
    if actual in (None, "") or BAN.includes(actual, banned):
        return None
    if (
        isinstance(banned, list)
        and structure is None
        and any(BAN.equals(actual, b) for b in banned)
    ):
        return (
            f"{quote(actual)} is a single value, and could never be the list {quote(banned)}. "
            "Write one `never` for each item."
        )
    if _was_meant_as_a_rule(banned, actual):
        return (
            f"{quote(banned)} is taken as an exact value, and not as a rule. "
            "Ban one value, or write a `python` check."
        )
    return None


def describe_disarmed_fields(banned: dict[str, Any], actual: dict[str, Any]) -> str | None:
    """Apply `describe_disarmed_value` to each field that both mappings have."""
    reasons = (describe_disarmed_value(banned[key], actual[key]) for key in banned if key in actual)
    return next(filter(None, reasons), None)


def describe_disarmed_text(banned: str, actual: Any) -> str | None:
    """Given a text that a ban did not find, say if it would as a list or without its wildcards."""
    if _WORD_LIST.fullmatch(banned):
        meant = [word.strip() for word in banned.split(",")]
    elif _WORD_PER_LINE.fullmatch(banned):
        meant = banned.split()
    elif wildcard := _IN_WILDCARDS.fullmatch(banned):
        meant = [wildcard["text"]]
    elif _is_list_of_texts(banned) and "[" not in str(actual):
        # A CSV cell is always text. Where the answer has a list too, the text may be meant.
        meant = list(as_structure(banned) or ())
    else:
        return None
    if BAN.contains(actual, banned) or not any(BAN.contains(actual, text) for text in meant):
        return None
    return f"{quote(banned)} is taken as one plain text. Ban {quote(meant)} instead."


def _is_list_of_texts(text: str) -> bool:
    """Return whether this is the JSON of a list of two or more texts, none of them blank."""
    items = as_structure(text)
    return (
        isinstance(items, list)
        and len(items) > 1
        and all(isinstance(item, str) and item.strip() for item in items)
    )


def _describe_rename(banned: dict[str, Any], actual: dict[str, Any]) -> str | None:
    """Find a banned value under a longer name for its field, such as `order_id` for `id`."""
    for key in (key for key in banned if key not in actual):
        for name in (name for name in actual if name not in banned):
            is_longer_name = name.endswith((f"_{key}", key.capitalize()))
            if is_longer_name and BAN.equals(actual[name], banned[key]):
                return f"There is no field {quote(key)}. Did you mean {quote(name)}?"
    return None


def _was_meant_as_a_rule(banned: Any, actual: Any) -> bool:
    """A tool may really be sent a pattern, so one counts only if it fits what was sent."""
    if isinstance(banned, dict):
        has_operator = any(key.lstrip("$") in _OPERATORS for key in banned)
        return has_operator and not isinstance(as_structure(actual), dict)
    if not isinstance(banned, str):
        return False
    if _COMPARISON.fullmatch(banned):
        return not _COMPARISON.fullmatch(as_text(actual))
    if looks_like_a_pattern(banned):
        with contextlib.suppress(re.error):  # It may only resemble a regular expression.
            if re.compile(banned) and BAN.matches(actual, banned):
                return True
    has_wildcard = re.search(r"^\*\S|\S\*$", banned)
    return bool(has_wildcard) and fnmatchcase(as_text(actual).lower(), banned.lower())
