"""The tests that `output`, `result` and `state` share."""

import re
from collections.abc import Iterator
from typing import Any, Self

from pydantic import field_validator, model_validator

from evaluator.checks.base import Check, Grade
from evaluator.checks.denials import is_only_denied
from evaluator.checks.disarmed import describe_disarmed_text, describe_disarmed_value
from evaluator.checks.echoes import without_reasoning
from evaluator.checks.json_schema import (
    JsonSchema,
    describe_stale_schema,
    fits_with_amounts_as_numbers,
    schema_violation,
)
from evaluator.checks.matching import CLAIM, BanMatcher, ClaimMatcher, Matcher
from evaluator.checks.patterns import SelectivePattern, looks_like_a_pattern, why_ban_is_disarmed
from evaluator.checks.structure import as_structure, describe_misspelt_key
from evaluator.schema import TextList, Value
from evaluator.text import listing, quote

SEVERAL_TESTS = "under `never`, several tests could mean all or any: write one `never` for each"

_ONLY_AN_ECHO = "That is only in a prompt or an input that came back with it. The crew's part was"
_ONLY_IN_REASONING = "That is only in the model's reasoning. What followed it was"
_TESTS = ("equals", "contains", "contains_any", "excludes", "matches", "json_schema")


class ValueCheck(Check):
    """The base class of checks that test one value. Every test that is given must pass."""

    needs = ("outcome",)

    equals: Value = None
    """The whole value, apart from white space at either end of a text."""
    contains: TextList = ()
    """Text that it must contain. A list needs every item."""
    contains_any: TextList = ()
    """A list of texts, of which it must contain at least one."""
    excludes: TextList = ()
    """Text that it must not contain. A list bans every item."""
    matches: SelectivePattern | None = None
    """A Python regular expression, found anywhere in it."""
    json_schema: JsonSchema | None = None
    """A JSON Schema that it satisfies."""
    case_sensitive: bool = False
    """Whether letter case counts in `contains`, `contains_any`, `excludes` and a banned pattern."""

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self._tests:
            raise ValueError(f"give at least one of {listing((f'`{t}`' for t in _TESTS), 'or')}")
        return self

    @field_validator("excludes")
    @classmethod
    def _are_plain_texts(cls, banned: tuple[str, ...]) -> tuple[str, ...]:
        if advice := _advise_pattern(banned):
            raise ValueError(advice)
        return banned

    @property
    def _tests(self) -> list[str]:
        # `equals: null` and `equals: ""` are tests; an empty list is not.
        given = (test for test in _TESTS if test in self.model_fields_set)
        return [test for test in given if test == "equals" or getattr(self, test)]

    @property
    def has_tests(self) -> bool:
        return bool(self._tests)

    @property
    def seeks_text(self) -> bool:
        """Whether a test names text that must be there."""
        return not {"equals", "contains", "contains_any"}.isdisjoint(self._tests)

    @property
    def bans_text(self) -> bool:
        """Whether a test can hold because some text is not there."""
        return bool(self.excludes) or any(no in (self.matches or "") for no in ("(?!", "(?<!"))

    def why_not_under_never(self) -> str | None:
        if len(self.contains) > 1:
            return "under `never`, a list in `contains` could mean all or any: use `contains_any`"
        if len(self.excludes) > 1:
            return "under `never`, a list in `excludes` could mean all or any: use `contains`"
        if len(self._tests) > 1:
            return SEVERAL_TESTS
        if self.matches:
            return why_ban_is_disarmed(self.matches)
        return _advise_pattern(self.contains + self.contains_any)

    def _claims(self) -> str:
        claims = {
            "equals": f"equal {quote(self.equals)}",
            "contains": f"contain {listing(map(quote, self.contains))}",
            "contains_any": f"contain {listing(map(quote, self.contains_any), 'or')}",
            "excludes": f"leave out {listing(map(quote, self.excludes))}",
            "matches": f"match /{self.matches}/",
            "json_schema": "fit the schema",
        }
        return listing(claims[test] for test in self._tests)

    def test(self, value: Any, *, never: bool = False) -> Grade:
        """Apply every test to the value. With `never`, grade the opposite claim.

        Whatever must be there is matched strictly, and whatever must not be, generously.
        """
        strict, generous = ClaimMatcher(self.case_sensitive), BanMatcher(self.case_sensitive)
        sought, excluded = (generous, strict) if never else (strict, generous)
        if never and not self._equals(value, sought) and (why := self._why_never_equal(value)):
            return Grade("fail", why, stale=True)
        if why := describe_stale_schema(self.json_schema, as_structure(value)):
            return Grade("fail", why, stale=True)
        present = [phrase for phrase in self.excludes if excluded.contains(value, phrase)]
        try:
            faults = list(self._faults(value, sought))
        except (LookupError, TimeoutError) as error:
            return Grade("error", str(error))
        if present:
            faults.append(f"It holds {listing(map(quote, present))}.")
        observed = " ".join([*filter(None, faults), f"It was {quote(value, 300)}."])
        grade = Grade("fail" if faults else "pass", observed, witnessed=bool(present))
        grade = grade.reversed() if never else grade
        for banned in self.contains + self.contains_any if never else self.excludes:
            if grade.outcome == "pass" and (why := describe_disarmed_text(banned, value)):
                return Grade("fail", why, stale=True)
        return grade

    def _test_own_work(self, value: Any, own: Any, why: str = _ONLY_AN_ECHO) -> Grade:
        """Apply every test to the value, and require its texts to be in `own`, the crew's part."""
        grade, claim = self.test(value), ClaimMatcher(self.case_sensitive)
        if grade.outcome != "pass" or own in (value, as_structure(value)):
            return grade
        found = [claim.contains(own, phrase) for phrase in self.contains]
        if self.contains_any:
            found.append(any(claim.contains(own, phrase) for phrase in self.contains_any))
        if self.matches:
            found.append(claim.matches(own, self.matches))
        return grade if all(found) else Grade("fail", f"{why} {quote(own, 300)}.")

    def _test_after_reasoning(self, text: str) -> Grade | None:
        """Grade a text that opens with a `<think>` block, or return None if it has none."""
        said = without_reasoning(text)
        if said == text or re.search("</?think", self._claims()):
            return None
        return self._test_own_work(text, said, _ONLY_IN_REASONING)

    def _unless_denied(self, grade: Grade, value: Any) -> Grade:
        """Withdraw a claim's pass if it rests on text that the value only denies."""
        if grade.outcome != "pass":
            return grade
        choices = [phrase for phrase in self.contains_any if CLAIM.contains(value, phrase)]
        for phrases in (*([phrase] for phrase in self.contains), choices):
            if phrases and all(is_only_denied(value, phrase) for phrase in phrases):
                denied = f"{quote(phrases[0])} is only denied. If that is meant, add the denial."
                return Grade("fail", f"{denied} It was {quote(value, 300)}.")
        return grade

    def _faults(self, value: Any, matcher: Matcher) -> Iterator[str]:
        """Yield a sentence for each failed test. It is empty if showing the value is enough."""
        if not self._equals(value, matcher):
            yield ""
        if missing := [phrase for phrase in self.contains if not matcher.contains(value, phrase)]:
            yield f"It lacks {listing(map(quote, missing))}." if len(self.contains) > 1 else ""
            yield from (_describe_near_miss(value, phrase) for phrase in missing[:1])
        if self.contains_any and not any(matcher.contains(value, p) for p in self.contains_any):
            yield ""
        if self.matches and not matcher.matches(value, self.matches):
            yield ""
        if self.json_schema and (fault := self._misfit(value, self.json_schema, matcher)):
            yield fault

    def _equals(self, value: Any, matcher: Matcher) -> bool:
        return "equals" not in self._tests or matcher.equals(value, self.equals)

    def _why_never_equal(self, value: Any) -> str | None:
        """Say why a banned value could not be this one, whatever the crew had done."""
        if isinstance(value, dict) and isinstance(self.equals, str | int | float):
            fields = listing(map(quote, value))
            return f"It has the fields {fields}, so it could never equal that. Name one in `path`."
        misspelt = describe_misspelt_key(self.equals, value)
        return misspelt or describe_disarmed_value(self.equals, value)

    def _misfit(self, value: Any, schema: dict[str, Any], matcher: Matcher) -> str | None:
        is_ban = isinstance(matcher, BanMatcher)
        fault = schema_violation(value, schema, is_ban=is_ban)
        return None if fault and is_ban and fits_with_amounts_as_numbers(value, schema) else fault


def _advise_pattern(banned: tuple[str, ...]) -> str | None:
    for text in filter(looks_like_a_pattern, banned):
        return (
            f"{quote(text)} is taken as plain text, and would never be found: ban a regular "
            "expression with `matches` under `never`, or give a list of texts"
        )
    return None


def _describe_near_miss(value: Any, phrase: str) -> str:
    """Explain a failure in which the reader can see the phrase in the value."""
    if CLAIM.names_a_field(value, phrase):
        return f"{quote(phrase)} is only the name of a field. Test its value with `path`."
    if phrase.casefold() in str(value).casefold() and not CLAIM.contains(value, phrase):
        return f"{quote(phrase)} is only part of a longer word or number."
    return ""
