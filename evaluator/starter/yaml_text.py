"""YAML as a person would write it. A dumper cannot place comments, so files are built by line."""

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
    """The value of an input, so that a check follows when the user edits that input."""

    name: str


def inline(value: Any) -> str:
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
    """`key: value`, with a text of several lines as a block."""
    several = isinstance(value, str) and "\n" in value
    text = _dump(value, "|").removesuffix("\n...") if several else inline(value)
    return f"{inline(key)}: {f'&{key} ' if anchored else ''}{text}".split("\n")


def _dump(value: Any, style: str | None) -> str:
    text = yaml.safe_dump(value, default_style=style, width=_UNWRAPPED, allow_unicode=True)
    return text.removesuffix("\n")


def comment(text: str, width: int = 88) -> list[str]:
    lines = textwrap.wrap(clip(printable(text), 600), width, break_on_hyphens=False)
    return [f"# {line}" for line in lines]


def indent(lines: list[str], spaces: int = 2) -> list[str]:
    return [" " * spaces + line if line else "" for line in lines]
