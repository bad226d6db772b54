"""Recognises a banned value that was meant as a rule, and so would never equal anything.

`with` and `equals` take exact values. A ban on `> 100` or `*@gmail.com` would always pass.
"""

import contextlib
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any

from evaluator.checks.matching import BAN
from evaluator.checks.patterns import looks_like_a_pattern
from evaluator.checks.structure import as_structure, as_text
from evaluator.text import quote

_COMPARISON = re.compile(r"[<>]=? ?[-$€£]?\d[\d.,]*|!= ?\S+")
_ITEM = r"\w[\w'@.-]*(?: \w[\w'@.-]*){0,2}"
_WORDS = r"[^\W\d][\w-]*(?: [^\W\d][\w-]*)?"
_ID = r"[A-Za-z]+-?\d+"
_OPENER = r"(?:sorry|sure|well|okay|hello|thanks|please|however|\w+ly),"
_LISTS = (
    (re.compile(rf"{_ITEM}(?:(?: ?; ?| [|/] | OR |\n){_ITEM})+[;\n]?"), r";| [|/] | OR |\n"),
    (re.compile(rf"{_WORDS}(?:, ?{_WORDS}){{2,}}|{_ID}, ?{_ID}"), ","),
    # Two words with a comma between them may be a phrase, such as "Yes, absolutely".
    (re.compile(rf"(?!{_OPENER})[a-z]{{4,}}, ?[a-z]{{4,}}"), ","),
)
"""The ways to write a list in one text, each with the pattern that separates its items."""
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
    items = _items_in(banned) if isinstance(banned, str) else banned
    if isinstance(items, list) and structure is None and any(BAN.equals(actual, i) for i in items):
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
    # A CSV cell is always text. Where the answer has a list too, the text may be meant.
    if _is_list_of_texts(banned) and "[" in str(actual):
        return None
    return describe_disarmed_texts([banned], lambda text: BAN.contains(actual, text))


def describe_disarmed_texts(banned: Iterable[str], was_seen: Callable[[str], bool]) -> str | None:
    """Say if one of these texts was not seen, but would be as a list or without wildcards."""
    for text in banned:
        if any(map(was_seen, meant := _texts_meant(text))) and not was_seen(text):
            return f"{quote(text)} is taken as one plain text. Ban {quote(meant)} instead."
    return None


def _texts_meant(banned: str) -> list[str]:
    if wildcard := _IN_WILDCARDS.fullmatch(banned):
        return [wildcard["text"]]
    return _items_in(banned)


def _items_in(text: str) -> list[str]:
    """Return the items of a list that was written as one text, or none if it is not a list."""
    for shape, separator in _LISTS:
        if shape.fullmatch(text):
            return [item.strip() for item in re.split(separator, text) if item.strip()]
    return list(as_structure(text) or ()) if _is_list_of_texts(text) else []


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
