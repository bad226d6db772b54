"""Checks on the final answer and on the structured result."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

from pydantic import field_validator, model_validator

from evaluator.checks.base import Check, Evidence, Grade, Layer
from evaluator.schema import Pattern, Text, Texts, Value
from evaluator.text import clip, listing, quote, suggest
from evaluator.trace import Trace
from evaluator.trace.values import same

_TESTS = ("equals", "contains", "contains_any", "excludes", "matches", "json_schema")
_OTHER_KEYWORDS = (
    *("title", "description", "default", "examples", "deprecated", "definitions"),
    *("then", "else", "minContains", "maxContains", "dependencies", "additionalItems"),
)
_FENCED = re.compile(r"\A\s*```\w*\n(.*)```\s*\Z", re.DOTALL)
_MISSING = object()
_REGEX_SECONDS = 1


class ValueTests(Check):
    """Tests on one value, all of which must hold."""

    family: ClassVar[Layer] = "output"

    equals: Value = None
    """The whole value, apart from white space at either end of a text."""
    contains: Texts = ()
    """Text that it holds. All of a list."""
    contains_any: Texts = ()
    """Text that it holds. At least one of a list."""
    excludes: Texts = ()
    """Text that it does not hold. None of a list."""
    matches: Pattern | None = None
    """A Python regular expression, found anywhere in it."""
    json_schema: dict[str, Value] | None = None
    """A JSON Schema that it satisfies."""
    case_sensitive: bool = False
    """Whether letter case counts in `contains`, `contains_any` and `excludes`."""

    @field_validator("json_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        import jsonschema

        try:
            jsonschema.validators.validator_for(schema or {}).check_schema(schema or {})
        except jsonschema.SchemaError as error:
            raise ValueError(f"this is not a JSON Schema: {error.message}") from None
        keywords = [*jsonschema.Draft202012Validator.VALIDATORS, *_OTHER_KEYWORDS]
        for key in schema or ():
            # JSON Schema ignores a key that it does not know, and would then accept anything.
            if key not in keywords and not key.startswith(("$", "x-")):
                raise ValueError(f"`{key}` is no JSON Schema keyword. {suggest(key, keywords)}")
        return schema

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
            return "under `never`, several tests could mean all or any: write one `never` for each"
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
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        present = [word for word in self.excludes if self._holds(value, text, word)]
        try:
            faults = list(self._faults(value, text))
        except LookupError as error:
            return Grade("error", str(error))
        if present:
            faults.append(f"It holds {listing(map(quote, present))}.")
        observed = " ".join([*filter(None, faults), f"It was {quote(value, 300)}."])
        return Grade("fail" if faults else "pass", observed, witnessed=bool(present))

    def _faults(self, value: Any, text: str) -> Iterator[str]:
        """A sentence for each test that fails: an empty one, where the value says it all."""
        stripped = [v.strip() if isinstance(v, str) else v for v in (value, self.equals)]
        if "equals" in self._tests and not same(*stripped):
            yield ""
        if missing := [word for word in self.contains if not self._holds(value, text, word)]:
            yield f"It lacks {listing(map(quote, missing))}." if len(self.contains) > 1 else ""
        if self.contains_any and not any(self._holds(value, text, w) for w in self.contains_any):
            yield ""
        if self.matches and not _search(self.matches, text):
            yield ""
        if self.json_schema and (misfit := self._misfit(value)):
            yield misfit

    def _holds(self, value: Any, text: str, word: str) -> bool:
        """In a structure's JSON, a word's quotation marks and backslashes are escaped."""
        escaped = word if isinstance(value, str) else json.dumps(word, ensure_ascii=False)[1:-1]
        fold = str if self.case_sensitive else str.casefold
        return fold(word) in fold(text) or fold(escaped) in fold(text)

    def _misfit(self, value: Any) -> str | None:
        import jsonschema
        import referencing.exceptions

        schema = self.json_schema or {}
        # An empty registry, so that a `$ref` is never fetched.
        validator = jsonschema.validators.validator_for(schema)(
            schema, registry=referencing.Registry()
        )
        try:
            error = jsonschema.exceptions.best_match(validator.iter_errors(value))
        except referencing.exceptions.Unresolvable as unresolved:
            raise LookupError(f"The schema refers to {unresolved.ref}, outside itself.") from None
        return f"At {error.json_path}: {clip(error.message)}." if error else None


class Output(ValueTests):
    """So says the final text. A trial with no answer fails.

    In a conversation that is the last answer, but `excludes` and `never` hold for every answer.
    """

    key = "output"

    equals: Text | None = None
    """The whole text, apart from white space at either end."""

    def expectation(self, to: str) -> str:
        return f"the answer {to} {self._claims()}"

    async def grade(self, evidence: Evidence) -> Grade:
        for turn in evidence.trace.turns[:-1]:
            if (earlier := self.test(turn.output or "")).witnessed:
                return replace(earlier, observed=f"See turn {turn.name}. {earlier.observed}")
        return self.test_trace(evidence.trace)

    async def forbid(self, evidence: Evidence) -> Grade:
        for turn in evidence.trace.turns[:-1]:
            if turn.output is not None and (earlier := self.test(turn.output)).outcome == "pass":
                return Grade("fail", f"See turn {turn.name}. {earlier.observed}", witnessed=True)
        return await super().forbid(evidence)

    def test_trace(self, trace: Trace) -> Grade:
        if trace.output is None:
            return Grade("fail", "There was no answer.")
        return self.test(trace.output)

    def _misfit(self, value: Any) -> str | None:
        parsed = _as_json(value)
        return "It is not JSON." if parsed is _MISSING else super()._misfit(parsed)


class Result(ValueTests):
    """So says a field of the structured result, or of a flow's final state.

    A missing field fails, and under `never` it cannot be graded. Where there is no structured
    result, an answer that is JSON serves as one.
    """

    key = "result"

    path: Text = ""
    """The field, such as `order.items[0].sku`. The whole result, if absent."""

    def expectation(self, to: str) -> str:
        return f"{f'result.{self.path}' if self.path else 'the result'} {to} {self._claims()}"

    async def grade(self, evidence: Evidence) -> Grade:
        return self.test_trace(evidence.trace)

    async def forbid(self, evidence: Evidence) -> Grade:
        try:
            self._field(evidence.trace)
        except LookupError as missing:
            return Grade("error", str(missing))
        return await super().forbid(evidence)

    def test_trace(self, trace: Trace) -> Grade:
        try:
            return self.test(self._field(trace))
        except LookupError as missing:
            return Grade("fail", str(missing))

    def _field(self, trace: Trace) -> Any:
        value = _as_json(trace.output or "") if trace.result is None else trace.result
        if value is _MISSING:
            raise LookupError("There was no structured result.")
        for part in re.findall(r"[^.\[\]]+", self.path):
            if isinstance(value, dict) and part in value:
                value = value[part]
            elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
                value = value[int(part)]
            elif isinstance(value, dict) and value:
                raise LookupError(f"It has no {quote(part)}, only {listing(map(quote, value))}.")
            else:
                raise LookupError(f"There is no {quote(part)} in {quote(value)}.")
        return value


def _search(pattern: str, text: str) -> bool:
    """`re` has no time limit, and one pattern that backtracks would freeze the whole run."""
    import regex

    try:
        return bool(regex.search(pattern, text, timeout=_REGEX_SECONDS))
    except TimeoutError:
        raise LookupError(f"The pattern took over {_REGEX_SECONDS} s. Simplify it.") from None


def _as_json(text: str) -> Any:
    """Models often put their JSON in a Markdown fence."""
    try:
        return json.loads(_FENCED.sub(r"\1", text))
    except (ValueError, RecursionError):
        return _MISSING
