"""Tests a value against a JSON Schema. The library is slow to import, so it is loaded on use."""

import math
import re
from collections.abc import Iterator
from datetime import datetime, time
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator

from evaluator.checks.spellings import amount_in
from evaluator.checks.structure import (
    describe_misspelt_key,
    field_names,
    nearest_name,
    with_each_text,
)
from evaluator.schema import Value
from evaluator.text import clip, quote, suggest

# These do not restrict a value by themselves. Nor does a `format` that cannot be checked.
_ANNOTATIONS = (
    *("title", "description", "default", "examples", "deprecated", "definitions", "format"),
    *("readOnly", "writeOnly", "contentEncoding", "contentMediaType"),
)
_MODIFIERS = ("then", "else", "minContains", "maxContains", "dependencies", "additionalItems")
_REPLACED = {
    "dependencies": "`dependentRequired` or `dependentSchemas`",
    "additionalItems": "`items` beside `prefixItems`",
}
# JSON Schema applies each of these rules to some types only, and lets any other value through.
_APPLIES_TO = {
    **dict.fromkeys(("minimum", "exclusiveMinimum", "multipleOf"), ("number",)),
    **dict.fromkeys(("maximum", "exclusiveMaximum"), ("number", "null")),
    **dict.fromkeys(("minItems", "contains"), ("array",)),
    **dict.fromkeys(("maxItems", "uniqueItems"), ("array", "null")),
    "minLength": ("string", "array"),
    "maxLength": ("string", "array", "null"),
    "pattern": ("string",),
}
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "const", "enum")
_NOT_NULL = {"type": ["string", "number", "boolean", "object", "array"]}
_GIVE_A_TYPE = ("type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref")
# Pydantic and many APIs write a decimal as text. This keyword applies a schema to its value.
_AS_A_NUMBER = "x-crewgate-as-a-number"
_URI = re.compile(r"[a-zA-Z][a-zA-Z\d+.-]*:\S+")
_ADDRESSES = {"uri": _URI, "url": _URI, "email": re.compile(r"[^@\s]+@[^@\s]+")}
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def _is_a_schema(schema: dict[str, Any]) -> dict[str, Any]:
    import jsonschema

    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: {error.message}") from None
    keywords = [*jsonschema.Draft202012Validator.VALIDATORS, *_MODIFIERS, *_ANNOTATIONS]
    for part in _subschemas(schema):
        for key in _REPLACED.keys() & part.keys() if "$schema" not in schema else ():
            raise ValueError(f"today's JSON Schema ignores `{key}`: write {_REPLACED[key]}")
        # JSON Schema ignores a key that it does not know, and would then accept anything.
        for key in (k for k in part if k not in keywords and not k.startswith(("$", "x-"))):
            # Generated schemas carry extra keys, such as OpenAPI's `nullable`, beside real ones.
            is_extra = part is not schema and not part.keys().isdisjoint(keywords)
            if not is_extra or (key != "example" and nearest_name(key, keywords)):
                raise ValueError(f"`{key}` is no JSON Schema keyword. {suggest(key, keywords)}")
    if not _restricts(schema):
        raise ValueError("every value fits this schema: add a rule such as `type` or `required`")
    return schema


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        yield schema
        for inner in DRAFT202012.subresources_of(schema):
            yield from _subschemas(inner)


def _restricts(schema: Any) -> bool:
    """Return whether some value would not fit the schema."""
    if not isinstance(schema, dict):
        return schema is not True
    return any(_rule_restricts(key, rule) for key, rule in schema.items())


def _rule_restricts(key: str, rule: Any) -> bool:
    match key:
        case "properties":
            return any(map(_restricts, rule.values()))
        case "items" | "additionalProperties":
            return _restricts(rule)
        case "format":
            return rule in _format_checker().checkers
        case "required" | "$ref":
            return bool(rule)
    return key not in _ANNOTATIONS and not key.startswith(("$", "x-"))


JsonSchema = Annotated[dict[str, Value], AfterValidator(_is_a_schema)]


def _property_names(schema: Any) -> dict[str, Any]:
    """Return the fields that a schema describes, each with the fields that it has in turn."""
    properties = schema.get("properties", {}) if isinstance(schema, dict) else {}
    return {name: _property_names(inner) for name, inner in properties.items()}


def describe_stale_schema(schema: Any, value: Any) -> str | None:
    """Say if a field that the schema describes is absent only by being misspelt or further in."""
    listed = _property_names(schema)
    if isinstance(value, dict) and listed.keys().isdisjoint(value):
        for name in (name for name in field_names(value) if name in listed):
            return f"The schema has {quote(name)} at the top, but that field is inside another."
    return describe_misspelt_key(listed, value)


def _with_implied_types(schema: Any) -> Any:
    """Add the `type` that a schema leaves out. Without it, `null` would meet any `required`."""
    if not isinstance(schema, dict):
        return schema
    typed = dict(schema)
    if "items" in schema:
        typed = {"type": "array", **typed, "items": _with_implied_types(schema["items"])}
    if "properties" in schema:
        typed["properties"] = {k: _with_implied_types(v) for k, v in schema["properties"].items()}
    if "properties" in schema or "required" in schema:
        typed.setdefault("type", "object")
    if typed.keys().isdisjoint(_GIVE_A_TYPE) and (types := _types_with_a_rule(schema)):
        typed["type"] = types
    # JSON Schema would ignore these on a list, as they are for text.
    for for_text, for_lists in (("minLength", "minItems"), ("maxLength", "maxItems")):
        if for_text in schema:
            typed.setdefault(for_lists, schema[for_text])
    if schema.get("nullable") and "type" in typed and "type" not in schema:
        implied = typed["type"]
        typed["type"] = [*([implied] if isinstance(implied, str) else implied), "null"]
    is_numeric = "type" not in schema and set(typed.get("type", ())) - {"null"} == {"number"}
    return {_AS_A_NUMBER: typed} if is_numeric else typed


def _with_required_values(schema: Any) -> Any:
    """Refuse `null` in a required field that has no rules. Pydantic writes it for one left out."""
    if not isinstance(schema, dict):
        return schema
    described = {k: _with_required_values(v) for k, v in schema.get("properties", {}).items()}
    bare = {name: _NOT_NULL for name in schema.get("required", ()) if name not in described}
    added: dict[str, Any] = {"properties": described} if described else {}
    added |= {"items": _with_required_values(schema["items"])} if "items" in schema else {}
    added |= {"allOf": [*schema.get("allOf", ()), {"properties": bare}]} if bare else {}
    return schema | added


def _types_with_a_rule(schema: dict[str, Any]) -> list[str]:
    """Return the types that the schema's rules apply to. `null` meets only upper bounds."""
    rules = [types for key, types in _APPLIES_TO.items() if key in schema]
    may_be_null = all("null" in types for types in rules)
    return sorted({name for types in rules for name in types if may_be_null or name != "null"})


def _format_checker(*, is_strict: bool = True) -> Any:
    """Return the library's checker, with ISO 8601 times and, if strict, with addresses.

    Alone it takes any text as a `date-time` or a `uri`, and any with an `@` as an `email`. It
    refuses a `time` that has a zone.
    """
    import jsonschema

    checker = jsonschema.FormatChecker()
    checker.checks("date-time", ValueError)(
        lambda value: (
            not isinstance(value, str)
            or bool(
                datetime.fromisoformat(value) and (len(value) > len("2026-01-05") or not is_strict)
            )
        )
    )
    checker.checks("time", ValueError)(
        lambda value: not isinstance(value, str) or bool(time.fromisoformat(value))
    )
    for name, shape in _ADDRESSES.items() if is_strict else ():
        checker.checks(name)(partial(_has_shape, shape))
    return checker


def _has_shape(shape: re.Pattern[str], value: Any) -> bool:
    return not isinstance(value, str) or bool(shape.fullmatch(value))


def _validator_class(schema: dict[str, Any]) -> Any:
    """Return the library's validator, except that NaN is no number. It would fit any range."""
    import jsonschema

    standard = jsonschema.validators.validator_for(schema)

    def is_number(_: Any, value: Any) -> bool:
        is_nan = isinstance(value, float) and math.isnan(value)
        return standard.TYPE_CHECKER.is_type(value, "number") and not is_nan

    def as_a_number(validator: Any, rules: dict[str, Any], value: Any, _: Any) -> Any:
        is_decimal = isinstance(value, str) and _DECIMAL.fullmatch(value)
        return validator.descend(float(value) if is_decimal else value, rules)

    types = standard.TYPE_CHECKER.redefine("number", is_number)
    extend: Any = jsonschema.validators.extend  # The library's stubs leave it untyped.
    return extend(standard, {_AS_A_NUMBER: as_a_number}, type_checker=types)


def fits_with_amounts_as_numbers(value: Any, banned: dict[str, Any]) -> bool:
    """Return whether a value meets a banned schema's bounds once "$1,200" is read as 1200."""
    has_bounds = any(not part.keys().isdisjoint(_BOUNDS) for part in _subschemas(banned))
    return has_bounds and not schema_violation(with_each_text(value, _amount), banned, is_ban=True)


def _amount(text: str) -> float | str:
    amount = amount_in(text.strip())
    return text if amount is None else float(amount)


def schema_violation(value: Any, schema: dict[str, Any], *, is_ban: bool = False) -> str | None:
    """Say where the value breaks the schema, or return None if it fits.

    A banned schema is read generously: any text may be a link, and `null` is a value.
    Raises LookupError if the schema has a `$ref` to another document.
    """
    import jsonschema
    import referencing.exceptions

    # The registry is empty so that a `$ref` is never fetched from the network.
    validator = _validator_class(schema)(
        _with_implied_types(schema if is_ban else _with_required_values(schema)),
        registry=referencing.Registry(),
        format_checker=_format_checker(is_strict=not is_ban),
    )
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except referencing.exceptions.Unresolvable as unresolved:
        raise LookupError(f"The schema refers to {unresolved.ref}, outside itself.") from None
    if not error:
        return None
    is_null = error.validator == "type" and error.instance is None and error.absolute_path
    remedy = ' If it may be null, give it a `type` that lists "null".' if is_null else ""
    return f"At {error.json_path}: {clip(error.message)}.{remedy}"
