"""The base class and field types of everything that users write in a suite."""

import contextlib
import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema


class UnquotedScalar(str):
    """A YAML or CSV value exactly as it was typed. The field that receives it decides its type."""

    def typed(self) -> str | bool | int | float:
        """Convert to a boolean, or to a number that prints the same: `7`, but not `007`."""
        if self.lower() in ("true", "false"):
            return self.lower() == "true"
        for kind in (int, float):
            with contextlib.suppress(ValueError, OverflowError):
                if str(number := kind(self)) == self and math.isfinite(number):
                    return number
        return str(self)


@dataclass(frozen=True)
class UnknownKey:
    """Replaces the value of an unknown key, so that the error for it can list the valid keys."""

    valid: tuple[str, ...]


class EmptyValue:
    """Replaces the value of a key that was left empty, so that validation refuses it.

    If an empty `never:` were read as absent, one slip of indentation would reverse the check below
    it.
    """


class SuiteSection(BaseModel):
    """The base class of every mapping in a suite. It is immutable, and refuses unknown keys.

    The docstrings of its fields are read only when the manual is generated. Pydantic's
    `use_attribute_docstrings` would parse their source again at every start.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for: `calls: Search` is `calls: {tool: Search}`."""
    shorthand_is_a_key: ClassVar[bool] = True
    """If false, the value can only be written bare, and the field's name is not a valid key."""

    @classmethod
    def written_keys(cls) -> dict[str, FieldInfo]:
        """Return the fields, under the keys that a suite uses for them."""
        return {
            field.alias or name: field
            for name, field in cls.model_fields.items()
            if cls.shorthand_is_a_key or name != cls.shorthand
        }

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, data: Any, info: ValidationInfo) -> Any:
        fields = cls.written_keys()
        if not (fields and isinstance(data, dict)):
            return {cls.shorthand: data} if cls.shorthand and not isinstance(data, cls) else data

        def marked(key: str, value: Any) -> Any:
            if key not in fields:
                return UnknownKey(tuple(fields))
            left_empty = value is None and info.context and fields[key].annotation is not Any
            return EmptyValue() if left_empty else value

        return {key: marked(key, value) for key, value in data.items()}

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        schema = handler(core_schema)
        mapping = handler.resolve_ref_schema(schema)
        if cls.shorthand and "properties" in mapping:
            bare = mapping["properties"][cls.shorthand]
            keys = {key: mapping["properties"][key] for key in cls.written_keys()}
            described = {"description": mapping.get("description", "")}
            forms = {"anyOf": [bare, mapping | {"properties": keys}]} if keys else bare | described
            mapping.clear()
            mapping.update(forms)
        return schema


def _typed(value: Any) -> Any:
    match value:
        case UnquotedScalar():
            return value.typed()
        case dict():
            return {str(key): _typed(item) for key, item in value.items()}
        case list():
            return [_typed(item) for item in value]
    return value


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else value


def as_list(value: Any) -> Any:
    """Wrap a single item in a list, so that users may write either."""
    return value if isinstance(value, list | tuple) else [value]


def _existing_function(reference: str, info: ValidationInfo) -> str:
    file, _, name = reference.rpartition(":")
    if not (file.endswith(".py") and name.isidentifier()):
        raise ValueError("name a function as `file.py:function`")
    if info.context:
        path = info.context["folder"] / file
        if not path.is_file():
            raise ValueError(f"there is no file {file} beside the suite")
        if not re.search(rf"\b{name}\b", path.read_text(errors="replace")):
            raise ValueError(f"{file} has no function called `{name}`")
    return reference


def _regular_expression(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"this pattern holds a backspace: in a JSON file, write `\b` as `\\b`")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None
    return pattern


Text = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float | bool)]
"""Text exactly as typed, even where it looks like a number."""

NonBlankText = Annotated[str, Field(pattern=r"\S"), BeforeValidator(_text, str | float | bool)]
"""Text that is not blank. Every answer contains a blank, so a check for one could never fail."""

Value = Annotated[Any, BeforeValidator(_typed)]
"""Any JSON value."""

TextList = Annotated[
    tuple[NonBlankText, ...],
    BeforeValidator(as_list, json_schema_input_type=NonBlankText | list[NonBlankText]),
]
"""A list of texts, or a single one."""

Proportion = Annotated[float, Field(ge=0, le=1)]

FunctionReference = Annotated[str, AfterValidator(_existing_function)]
"""`file.py:function`, with the path relative to the suite."""

Pattern = Annotated[NonBlankText, AfterValidator(_regular_expression)]

Patterns = Annotated[tuple[Pattern, ...], BeforeValidator(as_list, str | list[str])]
