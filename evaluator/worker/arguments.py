"""Passes a case's inputs to the user's functions and constructors, matching them by name."""

import contextlib
import difflib
import functools
import inspect
import json
import typing
from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter
from typing import Any

from .errors import CannotStartCrew

MESSAGE = "message"

LIBRARY_PACKAGES = {"builtins", "typing", "pydantic"}
"""Packages whose base classes have parameters that a case never fills in. Each framework in use is
added to the set.
"""
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class CaseInputs:
    """A case's inputs, with a record of those that no parameter has taken yet."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.all = dict(values)
        self.left = dict(values)

    def bind(self, target: Callable[..., Any]) -> Callable[[], Any]:
        """Return the function or class with its arguments filled in from the inputs, uncalled."""
        parameters = _parameters(target)
        named = [p for p in parameters if p.kind not in _VARIADIC]
        values = {p.name: self.all[p.name] for p in named if p.name in self.all}
        for name in values:
            self.left.pop(name, None)
        if bundle := _catch_all_parameter([p for p in named if p.name not in values], self.left):
            values[bundle.name], self.left = self.left, {}
        required = [p.name for p in named if p.default is p.empty]
        require_inputs(required, values, f"`{getattr(target, '__name__', target)}`", given=self.all)
        keywords = {
            p.name: convert_input(p.name, values[p.name], p.annotation, p.default)
            for p in named
            if p.name in values
        }
        if not inspect.isclass(target) and any(p.kind is p.VAR_KEYWORD for p in parameters):
            keywords, self.left = {**self.left, **keywords}, {}
        positional = [keywords.pop(p.name, p.default) for p in named if p.kind is p.POSITIONAL_ONLY]
        return functools.partial(target, *positional, **keywords)


def require_inputs(
    needed: list[str], values: Mapping[str, Any], who: str, given: Iterable[str]
) -> None:
    """Raise an error that names every missing input, and any likely misspelling of one."""
    missing = [name for name in dict.fromkeys(needed) if name not in values]
    if not missing:
        return
    spare = [name for name in given if name not in needed]
    near = [found for name in missing for found in difflib.get_close_matches(name, spare, n=1)]
    raise CannotStartCrew(
        f"{who} needs {quoted_names(missing)} under the case's `inputs`."
        + (f" The case gives {quoted_names(near)}: is that misspelt?" if near else "")
    )


def quoted_names(words: Iterable[str]) -> str:
    """Join names with commas, each in backticks, for use in an error message."""
    return ", ".join(f"`{word}`" for word in words)


def convert_input(name: str, value: Any, annotation: Any, default: Any = None) -> Any:
    """Convert an input to the type that the code's annotation or default asks for.

    This is needed because suites keep values such as `007` and `1.10` as text.
    """
    if annotation is Parameter.empty and type(default) in (int, float):
        with contextlib.suppress(ValueError):
            return type(default)(value) if isinstance(value, str) else value
    if annotation is Parameter.empty or isinstance(annotation, str):
        return value
    try:
        import pydantic
    except ImportError:  # Every framework depends on pydantic, but a project may use no framework.
        return _convert_without_pydantic(name, value, annotation)
    try:
        adapter = pydantic.TypeAdapter(annotation)
    except pydantic.PydanticUserError:
        return value
    as_text = [json.dumps(value)] if isinstance(value, int | float) else []
    problems = []
    for spelling in (value, *as_text):
        try:
            return adapter.validate_python(spelling)
        except pydantic.ValidationError as error:
            problems += error.errors()
    location = ".".join(map(str, (name, *problems[0]["loc"])))
    raise CannotStartCrew(f"The input `{location}` does not fit its type: {problems[0]['msg']}.")


def _convert_without_pydantic(name: str, value: Any, annotation: Any) -> Any:
    if annotation not in (str, int, float) or not isinstance(value, str | int | float):
        return value
    try:
        return annotation(str(value))
    except ValueError as error:
        raise CannotStartCrew(f"The input `{name}` does not fit its type: {error}.") from None


def message_from(inputs: Mapping[str, Any]) -> Any:
    """Return the message for an agent or team: the input `message`, or else the only input."""
    if len(inputs) != 1:
        require_inputs([MESSAGE], inputs, "The agent", given=inputs)
    message = inputs.get(MESSAGE, next(iter(inputs.values())))
    return message if isinstance(message, list) else str(message)


def _catch_all_parameter(unfilled: list[Parameter], left: Mapping[str, Any]) -> Parameter | None:
    """Find the parameter that takes all the inputs at once, as in `run(inputs)`."""
    for parameter in unfilled:
        kind = typing.get_origin(parameter.annotation) or parameter.annotation
        required = parameter.default is parameter.empty
        if parameter.name == "inputs" and (left or required):
            return parameter
        if required and left and (kind is dict or hasattr(kind, "model_fields")):
            return parameter
    return None


def _parameters(target: Callable[..., Any]) -> list[Parameter]:
    """List the parameters of the user's own code, without those of a framework's base class."""
    if not inspect.isclass(target):
        return _signature(target)
    for kind in target.__mro__:
        own = vars(kind).get("__init__")
        if inspect.isfunction(own) and not _is_library(own):
            return _signature(own)[1:]
    inherited = {name for kind in target.__mro__ if _is_library(kind) for name in _fields(kind)}
    return [
        Parameter(
            name, Parameter.KEYWORD_ONLY, default=Parameter.empty if f.is_required() else None
        )
        for name, f in _fields(target).items()
        if name not in inherited
    ]


def _fields(kind: type) -> dict[str, Any]:
    return getattr(kind, "model_fields", {})


def _is_library(thing: Any) -> bool:
    return (thing.__module__ or "").partition(".")[0] in LIBRARY_PACKAGES


def _signature(function: Callable[..., Any]) -> list[Parameter]:
    try:
        signature = inspect.signature(function, eval_str=True)
    # An annotation names something that only type checkers import.
    except (NameError, AttributeError, TypeError):
        signature = inspect.signature(function)
    return list(signature.parameters.values())
