"""Make up a value that fits a JSON Schema, and find the schema that a prompt spells out."""

import ast
import contextlib
import json
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]
FieldChooser = Callable[[str, Schema], Any]
"""Given a field's name and schema, returns its value, or None to leave it to the default."""

_MAX_DEPTH = 12
_MAX_ITEMS = 100
_TEXT_BY_FORMAT = {
    "date": "2025-01-01",
    "date-time": "2025-01-01T12:00:00Z",
    "time": "12:00:00",
    "duration": "P1D",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "uuid4": "00000000-0000-4000-8000-000000000000",
    "ipv4": "192.0.2.1",
}
# Crews often repeat a step until a flag is cleared or a score is high, so those end the loop.
_ASKS_FOR_MORE = re.compile(r"(^|_)(needs?|requires?|retry|replan|errors?|failed|continue)(_|$)")
_HIGHER_IS_BETTER = re.compile(r"score|rating|quality|confidence")
_BEFORE_A_SCHEMA = re.compile(
    r"(?:following (?:OpenAPI schema|format)|follow this format):\s*(?=\{)"
)
_PYTHON_TYPES = {"int": "integer", "float": "number", "bool": "boolean"}
_PYTHON_TYPES |= {"list": "array", "dict": "object"}


def example(schema: Schema, chosen: FieldChooser = lambda *_: None) -> Any:
    """Return a simple value that fits the schema. The same schema always gives the same value."""
    return _ExampleBuilder(schema, chosen).build(schema, "", ())


@dataclass(frozen=True)
class _ExampleBuilder:
    """Builds the values for one schema, whose definitions any part of it may refer to."""

    root: Schema
    chosen: FieldChooser

    def build(self, schema: Any, name: str, parents: tuple[int, ...], nth: int = 0) -> Any:
        """`parents` identifies the enclosing schemas, and `nth` varies the items of a set."""
        schema = self._resolved(schema)
        if len(parents) > _MAX_DEPTH:
            return None
        if "const" in schema:
            return schema["const"]
        if values := schema.get("enum"):
            return values[nth % len(values)]
        parents = (*parents, id(schema))
        if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            ranked = sorted(choices, key=lambda c: (self._recurs(c, parents), _type(c) == "null"))
            return self.build(ranked[0], name, parents, nth)
        match _type(schema):
            case "object":
                return self._object(schema, parents)
            case "array":
                return self._array(schema, name, parents)
            case "integer" | "number":
                return _number(schema, name, nth)
            case "boolean":
                return not _ASKS_FOR_MORE.search(name.lower())
            case "null":
                return None
        return _text(schema, nth)

    def _object(self, schema: Schema, parents: tuple[int, ...]) -> dict[str, Any]:
        fields = {}
        for name, part in schema.get("properties", {}).items():
            if name in schema.get("required", ()) or not self._recurs(part, parents):
                value = self.chosen(name, self._resolved(part))
                fields[name] = self.build(part, name, parents) if value is None else value
        return fields

    def _array(self, schema: Schema, name: str, parents: tuple[int, ...]) -> list[Any]:
        if fixed := schema.get("prefixItems"):
            return [self.build(part, name, parents) for part in fixed]
        items = schema.get("items", {})
        wanted = max(int(schema.get("minItems", 0)), int(not self._recurs(items, parents)))
        count = min(wanted, int(schema.get("maxItems", wanted)), _MAX_ITEMS)
        distinct = bool(schema.get("uniqueItems"))
        return [self.build(items, name, parents, nth * distinct) for nth in range(count)]

    def _resolved(self, schema: Any) -> Schema:
        if not isinstance(schema, dict):
            return {}
        if not isinstance(reference := schema.get("$ref"), str):
            return schema
        target: Any = self.root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return target if isinstance(target, dict) else {}

    def _recurs(self, schema: Any, parents: tuple[int, ...]) -> bool:
        return id(self._resolved(schema)) in parents


def _type(schema: Any) -> str:
    """Gemini writes types in capitals, and an optional field may list `null` beside its type."""
    given = schema.get("type") if isinstance(schema, dict) else None
    if isinstance(given, list):
        given = next((kind for kind in given if kind != "null"), "null")
    return str(given or ("object" if "properties" in (schema or ()) else "string")).lower()


def _number(schema: Schema, name: str, nth: int) -> float:
    step = schema.get("multipleOf") or (1 if _type(schema) == "integer" else None)
    above, below = schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum")
    low, high = schema.get("minimum", above), schema.get("maximum", below)
    margin = step or (1 if low is None or high is None else (high - low) / 2)
    low = -math.inf if low is None else low + margin * (low == above)
    high = math.inf if high is None else high - margin * (high == below)
    best = high < math.inf and _HIGHER_IS_BETTER.search(name.lower())
    value: float = high if best else min(max(1, low) + nth * (step or 1), high)
    if step and value % step:
        value = math.ceil(value / step) * step
        value -= step * (value > high)
    return int(value) if _type(schema) == "integer" else value


def _text(schema: Schema, nth: int) -> str:
    if known := _TEXT_BY_FORMAT.get(schema.get("format", "")):
        return known
    shortest, longest = int(schema.get("minLength", 0)), int(schema.get("maxLength", 10_000))
    text = f"{nth or ''}scripted"
    text = " ".join([text] * (min(shortest, 10_000) // len(text) + 1))[:longest]
    if not (pattern := schema.get("pattern")):
        return text
    from rstr.xeger import Xeger

    generator = Xeger(random.Random(nth))
    with contextlib.suppress(re.error, LookupError, ValueError):  # JSON Schema's are not Python's.
        for _ in range(50):
            if re.search(pattern, text) and shortest <= len(text) <= longest:
                break
            text = generator.xeger(pattern)
    return text


def schema_in_prompt(prompt: str) -> Schema:
    """Return the schema of the answer that a CrewAI prompt asks for, or an empty one."""
    for found in reversed(list(_BEFORE_A_SCHEMA.finditer(prompt))):
        rest = prompt[found.end() :]
        with contextlib.suppress(ValueError, RecursionError):
            schema = json.JSONDecoder().raw_decode(rest)[0]
            schema = schema.get("json_schema", {}).get("schema", schema)
            if "properties" in schema:
                return dict(schema)
        # Older releases of CrewAI write Python types instead, as in `{"tags": List[str]}`.
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            return _from_python(ast.parse(rest.partition("\n\n")[0].strip(), mode="eval").body)
    return {}


def _from_python(node: ast.expr) -> Schema:
    match node:
        case ast.Dict(keys=keys, values=values):
            names = (ast.literal_eval(key) for key in keys if key)
            return {"properties": dict(zip(names, map(_from_python, values), strict=True))}
        case ast.Subscript(value=ast.Name(id="List"), slice=item):
            return {"type": "array", "items": _from_python(item)}
        case ast.Subscript(value=ast.Name(id="Dict")):
            return {"type": "object"}
        case ast.Subscript(slice=first) | ast.Tuple(elts=[first, *_]):
            return _from_python(first)
        case ast.Name(id=name):
            return {"type": _PYTHON_TYPES.get(name, "string")}
    return {}
