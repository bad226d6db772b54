"""The tests that `output`, `result` and `state` share."""

import json
import unicodedata
from collections.abc import Iterator
from typing import Any, Self

from pydantic import model_validator

from evaluator.checks.base import Check, Grade
from evaluator.checks.json_schema import JsonSchema, schema_violation
from evaluator.checks.patterns import matches_of
from evaluator.schema import Pattern, TextList, Value
from evaluator.text import listing, quote
from evaluator.trace.values import loosely_equal

SEVERAL_TESTS = "under `never`, several tests could mean all or any: write one `never` for each"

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
    matches: Pattern | None = None
    """A Python regular expression, found anywhere in it."""
    json_schema: JsonSchema | None = None
    """A JSON Schema that it satisfies."""
    case_sensitive: bool = False
    """Whether letter case counts in `contains`, `contains_any` and `excludes`."""

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if not self._tests:
            raise ValueError(f"give at least one of {listing((f'`{t}`' for t in _TESTS), 'or')}")
        return self

    @property
    def _tests(self) -> list[str]:
        # `equals: null` and `equals: ""` are tests; an empty list is not.
        given = (test for test in _TESTS if test in self.model_fields_set)
        return [test for test in given if test == "equals" or getattr(self, test)]

    def why_not_under_never(self) -> str | None:
        if len(self.contains) > 1:
            return "under `never`, a list in `contains` could mean all or any: use `contains_any`"
        if len(self.excludes) > 1:
            return "under `never`, a list in `excludes` could mean all or any: use `contains`"
        if len(self._tests) > 1:
            return SEVERAL_TESTS
        return None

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

    def test(self, value: Any) -> Grade:
        """Apply every test to the value."""
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        present = [word for word in self.excludes if self._holds(value, text, word)]
        try:
            faults = list(self._faults(value, text))
        except (LookupError, TimeoutError) as error:
            return Grade("error", str(error))
        if present:
            faults.append(f"It holds {listing(map(quote, present))}.")
        observed = " ".join([*filter(None, faults), f"It was {quote(value, 300)}."])
        return Grade("fail" if faults else "pass", observed, witnessed=bool(present))

    def _faults(self, value: Any, text: str) -> Iterator[str]:
        """Yield a sentence for each failed test. It is empty if showing the value is enough."""
        stripped = [v.strip() if isinstance(v, str) else v for v in (value, self.equals)]
        if "equals" in self._tests and not loosely_equal(*stripped):
            yield ""
        if missing := [word for word in self.contains if not self._holds(value, text, word)]:
            yield f"It lacks {listing(map(quote, missing))}." if len(self.contains) > 1 else ""
        if self.contains_any and not any(self._holds(value, text, w) for w in self.contains_any):
            yield ""
        if self.matches and not matches_of(self.matches, text):
            yield ""
        if self.json_schema and (fault := self._misfit(value, self.json_schema)):
            yield fault

    def _holds(self, value: Any, text: str, word: str) -> bool:
        """In a structure's JSON, a word's quotation marks and backslashes are escaped."""
        escaped = word if isinstance(value, str) else json.dumps(word, ensure_ascii=False)[1:-1]
        within = self._fold(text)
        return self._fold(word) in within or self._fold(escaped) in within

    def _fold(self, text: str) -> str:
        """An accent can be encoded in two ways, and models like no-break spaces."""
        plain = unicodedata.normalize("NFKC", text)
        return plain if self.case_sensitive else plain.casefold()

    def _misfit(self, value: Any, schema: dict[str, Any]) -> str | None:
        return schema_violation(value, schema)
