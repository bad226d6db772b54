"""The one matcher behind every check. It is strict for a claim, and generous for a ban.

Doubt counts against a pass. So a claim that something is there needs a true match, while a ban
catches every spelling. Whatever satisfies a claim also trips the ban on the same text.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from evaluator.checks import spellings
from evaluator.checks.decoding import decoded_texts
from evaluator.checks.patterns import ignoring_case, looking_at_every_line, matches_of, on_any_line
from evaluator.checks.phrases import WORD_END, WORD_START, any_spelling, has_true_match
from evaluator.checks.structure import (
    as_structure,
    as_text,
    field_names,
    field_values,
)
from evaluator.trace.names import name_key
from evaluator.trace.values import loosely_equal, loosely_includes

# A field's name in JSON that stands among other text, or in a dictionary as Python prints it.
_QUOTED_NAME = re.compile(r"""(?<=[{,])\s*(["'])(?P<name>[^"'\d\n]{1,80})\1\s*:""")
# A Pydantic model as `str` prints it, such as `order='A1' paid=False`, and the parts of that text.
_PRINTED_MODEL = re.compile(r"""[a-z]\w*=(?:['"\[{<]|-?\d|True|False|None|[A-Z]\w*\().*""")
_TEXT_OR_NAME = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*+\1|\b(?P<name>[a-zA-Z_]+)=""")
_LINK = re.compile(r"https://(?:www\.)?(?P<place>[\w-]+\.\w\S*?)/?", re.IGNORECASE)
_SMALLEST_CODE = 100
_SYNONYMS: dict[str, object] = {
    **dict.fromkeys(("true", "yes"), Decimal(1)),
    **dict.fromkeys(("false", "no"), Decimal(0)),
    **dict.fromkeys(("null", "none", ""), "null"),
}


@dataclass(frozen=True)
class Matcher(ABC):
    """Compares what a suite asks for with what a trial produced."""

    case_sensitive: bool = False

    @abstractmethod
    def finds(self, text: str, phrase: str) -> bool:
        """Return whether the phrase is in the text."""

    @abstractmethod
    def contains(self, value: Any, phrase: str) -> bool:
        """Return whether the phrase is in a value, which may be text, JSON text or a structure."""

    @abstractmethod
    def matches(self, value: Any, pattern: str) -> bool:
        """Return whether a regular expression is found in a value. May raise TimeoutError."""

    @abstractmethod
    def equals(self, actual: Any, wanted: Any) -> bool:
        """Return whether the whole value is the wanted one."""

    @abstractmethod
    def includes(self, actual: Any, wanted: Any) -> bool:
        """Return whether a call's arguments include the wanted ones."""

    def _cased(self, text: str) -> str:
        return text if self.case_sensitive else text.casefold()


class ClaimMatcher(Matcher):
    """Accepts only a true match: `A1092` is not in `A10921`, nor `paid` in `unpaid`."""

    def finds(self, text: str, phrase: str) -> bool:
        if not _has_words(phrase):
            return phrase in text
        text, wanted = (self._cased(spellings.normalise(each)) for each in (text, phrase))
        end = WORD_END if phrase[-1].isspace() else ""
        if has_true_match(text, wanted, end):
            return True
        text, wanted = (
            spellings.with_plain_numbers(spellings.with_numbers_apart(each))
            for each in (spellings.without_emphasis(text), wanted)
        )
        return has_true_match(text, wanted, end)

    def contains(self, value: Any, phrase: str) -> bool:
        if any(self.finds(text, phrase) for text in _names_and_values(value)[1]):
            return True
        # A phrase may span the JSON, as `"paid": true` does. A field's name alone is no match.
        return self.finds(as_text(value), phrase) and not self.names_a_field(value, phrase)

    def names_a_field(self, value: Any, phrase: str) -> bool:
        """Return whether the phrase is in the name of one of the value's fields."""
        return any(self.finds(name, phrase) for name in _names_and_values(value)[0])

    def matches(self, value: Any, pattern: str) -> bool:
        if value in (None, [], {}):  # Otherwise `\S` would find the letters of "null".
            return bool(matches_of(pattern, ""))
        names, values = _names_and_values(value)
        pattern = looking_at_every_line(pattern)
        return any(
            any(found in text for text in values) or not any(found in name for name in names)
            for found in set(matches_of(pattern, as_text(value)))
        )

    def equals(self, actual: Any, wanted: Any) -> bool:
        return loosely_equal(*(v.strip() if isinstance(v, str) else v for v in (actual, wanted)))

    def includes(self, actual: Any, wanted: Any) -> bool:
        return loosely_includes(actual, wanted)


class BanMatcher(Matcher):
    """Catches every spelling: `4417` is in `4111111111114417`, and `12.50` equals `$12.5`."""

    def finds(self, text: str, phrase: str) -> bool:
        claim = ClaimMatcher(self.case_sensitive)
        readings = {text, spellings.with_currency_signs(text)}
        readings |= set(map(spellings.without_dotted_thousands, readings))
        if phrase in text or any(claim.finds(each, phrase) for each in readings):
            return True
        if not _has_words(phrase):
            return False
        wanted = self._plain(phrase)
        if _links_to(text, phrase) or self._finds_in_full(text, wanted):
            return True
        # A space at either end of the phrase asks for the edge of a word.
        start = WORD_START if phrase[0].isspace() else ""
        end = WORD_END if phrase[-1].isspace() else ""
        pattern = f"{start}(?:{re.escape(wanted)}|{any_spelling(wanted)}){end}"
        return any(
            re.search(pattern, self._plain(each)) for each in {text, spellings.unescaped(text)}
        )

    def contains(self, value: Any, phrase: str) -> bool:
        texts = (as_text(value), *field_values(as_structure(value)), *decoded_texts(value))
        return any(self.finds(text, phrase) for text in texts)

    def matches(self, value: Any, pattern: str) -> bool:
        # A YAML block ends its text with a line break, which was not meant as part of it.
        pattern = pattern.removesuffix("\n")
        pattern = on_any_line(pattern if self.case_sensitive else ignoring_case(pattern))
        return any(matches_of(pattern, text) for text in spellings_of(value))

    def equals(self, actual: Any, wanted: Any) -> bool:
        if actual is None and wanted in ([], {}):  # Null is one more way to be empty.
            return True
        if isinstance(wanted, list):
            actual = as_structure(actual)
            same_length = isinstance(actual, list) and len(actual) == len(wanted)
            return same_length and all(map(self.equals, actual, wanted))
        if wanted == {}:
            return as_structure(actual) == {}
        return self._holds(actual, wanted, in_text=False)

    def includes(self, actual: Any, wanted: Any) -> bool:
        return self._holds(actual, wanted, in_text=True)

    def _finds_in_full(self, text: str, wanted: str) -> bool:
        """Compare with contractions written out. "We won't" is no spelling of "we will"."""
        text, wanted = (
            spellings.without_contractions(each) for each in (self._plain(text), wanted)
        )
        return ClaimMatcher(self.case_sensitive).finds(
            text.replace(f"{wanted} not", ""), f"{wanted} "
        )

    def _holds(self, actual: Any, wanted: Any, *, in_text: bool) -> bool:
        """Find the wanted value among other items or fields, and with `in_text`, other words."""
        holds, structure = partial(self._holds, in_text=in_text), as_structure(actual)
        if loosely_equal(actual, wanted):
            return True
        if isinstance(wanted, list):
            return bool(wanted) and all(holds(actual, item) for item in wanted)
        if isinstance(structure, list):
            return any(holds(item, wanted) for item in structure)
        if isinstance(wanted, dict):
            fields = [(name_key(name), value) for name, value in (structure or {}).items()]
            if wanted and {name for name, _ in fields}.isdisjoint(map(name_key, wanted)):
                # The fields may be one level further in, as in `{"refund": {"amount": 5}}`.
                return any(holds(value, wanted) for _, value in fields)
            return structure is not None and all(
                any(name == name_key(key) and holds(value, each) for name, value in fields)
                for key, each in wanted.items()
            )
        if structure and wanted is not None:  # A model may wrap a value: `{"value": "A1092"}`.
            return holds(list(structure.values()), wanted)
        # A number of three digits or more may be a code, which YAML did not leave as text.
        is_code = type(wanted) is int and wanted >= _SMALLEST_CODE
        is_phrase = is_code or (isinstance(wanted, str) and _has_words(wanted))
        if in_text and is_phrase and isinstance(actual, str):
            readings = {actual, spellings.with_times_apart(actual), spellings.in_parts(actual)}
            # The space at the end of the phrase asks for whole words.
            if any(CLAIM.finds(each, f"{wanted} ") for each in readings) or _links_to(
                actual, str(wanted)
            ):
                return True
        return not set(self._meanings(actual)).isdisjoint(self._meanings(wanted))

    def _meanings(self, value: Any) -> Iterator[object]:
        """Yield what a single value may stand for: its letters, and a number or truth value."""
        text = self._plain(spellings.unescaped(as_text(value)))
        text = (spellings.without_emoji(text) or text).strip(" \"'`*#").rstrip(" \"'`*.!") or text
        yield re.sub(r"(?<=[^\W_])[ _-]+(?=[^\W_])", "", text)
        if text.lower() in _SYNONYMS:
            yield _SYNONYMS[text.lower()]
        if (amount := spellings.amount_in(text)) is not None:
            yield amount

    def _plain(self, text: str) -> str:
        return spellings.without_accents(self._cased(spellings.normalise(text)))


CLAIM = ClaimMatcher()
BAN = BanMatcher()


def spellings_of(value: Any) -> set[str]:
    """Return the texts in which a ban looks for a regular expression."""
    # The answers of a batch come as the JSON text of a list.
    structure = as_structure(value)
    is_batch = isinstance(structure, list) and all(isinstance(item, str) for item in structure)
    has_parts = is_batch or not isinstance(value, str)
    written = [
        as_text(value),
        *field_values(structure if has_parts else None),
        *decoded_texts(value),
    ]
    plain = [spellings.normalise(spellings.unescaped(text)) for text in written]
    return {*written, *plain, *map(spellings.without_emphasis, plain)}


def _names_and_values(value: Any) -> tuple[list[str], list[str]]:
    """Separate the names of fields from the rest, in a structure or in text that quotes one."""
    structure = as_structure(value)
    texts = [*field_values(value if structure is None else structure), *decoded_texts(value)]
    quoted = [found["name"] for text in texts for found in _QUOTED_NAME.finditer(text)]
    texts = [_QUOTED_NAME.sub(":", text) for text in texts]
    if isinstance(value, str) and _PRINTED_MODEL.fullmatch(value.strip()):
        quoted += [found["name"] for found in _TEXT_OR_NAME.finditer(value) if found["name"]]
        texts = [_TEXT_OR_NAME.sub(lambda m: "=" if m["name"] else m[0], text) for text in texts]
    return [*field_names(structure), *quoted], texts


def _links_to(text: str, link: str) -> bool:
    """Return whether `https://www.shop.example/` is in the text as any link to `shop.example`."""
    found = _LINK.fullmatch(link)
    place = found and rf"(?<![\w@-]){re.escape(found['place'])}(?![\w-])"
    return bool(place and re.search(place, text, re.IGNORECASE))


def _has_words(phrase: str) -> bool:
    """A phrase of punctuation, such as an em dash or `**`, means those very characters."""
    return any(map(str.isalnum, spellings.normalise(phrase)))
