"""Tests a value against a JSON Schema. The library is slow to import, so it is loaded on use."""

from typing import Annotated, Any

from pydantic import AfterValidator

from evaluator.schema import Value
from evaluator.text import clip, suggest

_OTHER_KEYWORDS = (
    *("title", "description", "default", "examples", "deprecated", "definitions"),
    *("then", "else", "minContains", "maxContains", "dependencies", "additionalItems"),
)


def _is_a_schema(schema: dict[str, Any]) -> dict[str, Any]:
    import jsonschema

    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"this is not a JSON Schema: {error.message}") from None
    keywords = [*jsonschema.Draft202012Validator.VALIDATORS, *_OTHER_KEYWORDS]
    for key in schema:
        # JSON Schema ignores a key that it does not know, and would then accept anything.
        if key not in keywords and not key.startswith(("$", "x-")):
            raise ValueError(f"`{key}` is no JSON Schema keyword. {suggest(key, keywords)}")
    return schema


JsonSchema = Annotated[dict[str, Value], AfterValidator(_is_a_schema)]


def schema_violation(value: Any, schema: dict[str, Any]) -> str | None:
    """Say where the value breaks the schema, or return None if it fits.

    Raises LookupError if the schema has a `$ref` to another document.
    """
    import jsonschema
    import referencing.exceptions

    # The registry is empty so that a `$ref` is never fetched from the network.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    try:
        error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except referencing.exceptions.Unresolvable as unresolved:
        raise LookupError(f"The schema refers to {unresolved.ref}, outside itself.") from None
    return f"At {error.json_path}: {clip(error.message)}." if error else None
