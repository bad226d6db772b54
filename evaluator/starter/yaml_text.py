"""Formats YAML line by line, as a person would write it, because a dumper cannot add comments."""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

import yaml

from evaluator.text import clip, printable

_PLAIN = re.compile(r"[^\W\d]([\w ./-]|:(?=\w))*(?<! )")
_UNWRAPPED = 1_000_000


@dataclass(frozen=True)
class YamlAlias:
    """A YAML reference (`*name`) to an input, so that a check follows edits to that input."""

    name: str


def inline(value: Any) -> str:
    """Format a value on one line, quoting it only where YAML needs that."""
    match value:
        case YamlAlias(name):
            return f"*{name}"
        case dict():
            return "{" + ", ".join(f"{inline(k)}: {inline(v)}" for k, v in value.items()) + "}"
        case list() | tuple():
            return f"[{', '.join(map(inline, value))}]"
        case str() if _PLAIN.fullmatch(value) and yaml.safe_load(value) == value:
            return value
        case str():
            return _dump(value, "'" if "\\" in value and value.isprintable() else '"')
    return _dump(value, None).removesuffix("\n...")


def entry(key: str, value: Any, *, anchored: bool = False) -> list[str]:
    """Format `key: value` as lines. A string of several lines becomes a block."""
    several = isinstance(value, str) and "\n" in value
    text = _dump(value, "|").removesuffix("\n...") if several else inline(value)
    return f"{inline(key)}: {f'&{key} ' if anchored else ''}{text}".split("\n")


def _dump(value: Any, style: str | None) -> str:
    text = yaml.safe_dump(value, default_style=style, width=_UNWRAPPED, allow_unicode=True)
    return text.removesuffix("\n")


def comment(text: str, width: int = 88) -> list[str]:
    """Format text as wrapped comment lines."""
    lines = textwrap.wrap(clip(printable(text), 600), width, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def indent(lines: list[str], spaces: int = 2) -> list[str]:
    return [" " * spaces + line if line else "" for line in lines]
