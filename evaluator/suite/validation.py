"""Validates part of a YAML document, and rewords pydantic's errors in the suite's own terms."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from evaluator.errors import BadSuite, FileMistake
from evaluator.schema import EmptyValue, UnknownKey
from evaluator.suite.document import KeyPath, YamlDocument
from evaluator.text import quote, suggest

M = TypeVar("M", bound=BaseModel)

_WANTED = {
    "string_type": "text",
    "model_type": "a mapping of keys and values",
    "dict_type": "a mapping of keys and values",
    "list_type": "a list, with `-` before each item",
    "tuple_type": "a list, with `-` before each item",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "string_pattern_mismatch": "text that is not blank",
    "too_short": "at least one item",
}


def validate(model: type[M], data: Any, document: YamlDocument, where: KeyPath = ()) -> M | None:
    """Return the validated model. If it is invalid, add its mistakes to the document and return
    None.
    """
    try:
        return model.model_validate(data, context={"folder": document.file.parent})
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False)
    # A misspelt key is one mistake, though it leaves a required key missing too.
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    inner = {error["loc"][:-1] for error in errors}
    for error in errors:
        if error["type"] == "missing" and error["loc"][:-1] in misspelt:
            continue
        if error["type"] == "too_short" and error["loc"] in inner:
            continue
        place = (*where, *error["loc"])
        document.add_mistake(place, _explain(error, _typed_key(document, place)))
    return None


def check_format(document: YamlDocument, newest: int) -> None:
    """Refuse a file of a newer format. Call this first, or new keys would look like mistakes."""
    given = str(document.data.get("format", newest))
    if given.isdecimal() and int(given) > newest:
        message = f"this is format {given}, and this crewgate reads up to {newest}. Upgrade it."
        raise BadSuite([FileMistake(document.file, document.line(("format",)), message)])


def _typed_key(document: YamlDocument, where: KeyPath) -> str:
    """Return the innermost key that the user typed, skipping any that a shorthand stands for."""
    typed = [where[:end] for end in range(len(where), 0, -1) if where[:end] in document.lines]
    return next((f"`{path[-1]}`" for path in typed if isinstance(path[-1], str)), "the file")


def _explain(error: ErrorDetails, key: str) -> str:
    kind, given = error["type"], error["input"]
    if isinstance(given, UnknownKey):
        unknown = str(error["loc"][-1])
        return f"unknown key `{unknown}`. {suggest(unknown, given.valid)}"
    if kind == "missing":
        return f"`{error['loc'][-1]}` is required here."
    if isinstance(given, EmptyValue):
        return f"{key} is empty. Put its value after it, or indented below it."
    if kind == "value_error":
        return f"in {key}, {str(error['ctx']['error']).rstrip('.')}.".replace("?.", "?")
    wanted = _WANTED.get(kind) or error["msg"].removeprefix("Input should be ")
    if given is None:
        return f"{key} is empty, and must be {wanted}."
    if isinstance(given, dict) and list(given.values()) == [None]:
        return f"{key} must be {wanted}. Put quotes round a value that starts with `{{`."
    return f"{key} must be {wanted}, not {quote(given, 60)}."
