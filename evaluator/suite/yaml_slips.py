"""Finds text that YAML has cut or changed in silence, because it was not quoted as it needed."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import yaml

from evaluator.text import quote

# In double quotes, YAML turns these escapes into control characters that nobody means.
_CONTROL_ESCAPE = re.compile(r"(?<!\\)(?:\\\\)*(\\[bafv])")
_HASH_AND_NUMBER = re.compile(r" (#\w*\d\S*)")
_CUT_AMOUNT = re.compile(r"\d,0\d\d(?!\d)|[$€£]\d{1,3},\d{3}(?!\d)")

Slip = tuple[int, str]
"""A line's number, and what is wrong there."""


def has_no_colon(key: yaml.Node, lines: Sequence[str]) -> bool:
    """Return whether a key in braces stands alone, as `world` does in `{say: Hello, world}`."""
    return not _rest_of_line(key, lines).lstrip().startswith(":")


def describe_lone_key(key: yaml.Node, earlier: yaml.Node | None, lines: Sequence[str]) -> str:
    """Say how to write the text that YAML took for a key. `earlier` is the value before it."""
    if isinstance(earlier, yaml.ScalarNode) and earlier.value:
        space = "" if _rest_of_line(earlier, lines).startswith(f",{key.value}") else " "
        whole = quote(f"{earlier.value},{space}{key.value}")
        return f"inside braces a comma ends the text, so part of it was lost. Write {whole}."
    return (
        f"`{key.value}` is read as a key with no value. "
        "Put quotes round a value that starts with `{`."
    )


def slips_in(node: yaml.Node, lines: Sequence[str]) -> Iterator[Slip]:
    """Yield the slips in one scalar, or between the items of one list."""
    line = node.start_mark.line + 1
    if isinstance(node, yaml.ScalarNode) and node.style == '"':
        if escape := _CONTROL_ESCAPE.search(_as_typed(node, lines)):
            problem = f"in double quotes, YAML turns `{escape[1]}` into a control character."
            yield line, f"{problem} Use single quotes round text with a backslash."
    elif isinstance(node, yaml.ScalarNode) and not node.style:
        if cut := _HASH_AND_NUMBER.match(_rest_of_line(node, lines)):
            problem = f"YAML takes `{cut[1]}` for the start of a comment."
            yield line, f"{problem} Put quotes round the whole text, or a space after the `#`."
    elif isinstance(node, yaml.SequenceNode) and node.flow_style:
        for first, second in pairwise(node.value):
            both = f"{first.value},{second.value}"
            joined = _rest_of_line(first, lines).startswith(f",{second.value}")
            if joined and _CUT_AMOUNT.search(both):
                yield line, f"inside brackets a comma ends the item. Write {quote(both)}."


def _as_typed(node: yaml.Node, lines: Sequence[str]) -> str:
    start, end = node.start_mark, node.end_mark
    if start.line == end.line:
        return lines[start.line][start.column : end.column]
    middle = lines[start.line + 1 : end.line]
    return "\n".join([lines[start.line][start.column :], *middle, lines[end.line][: end.column]])


def _rest_of_line(node: yaml.Node, lines: Sequence[str]) -> str:
    end = node.end_mark
    return lines[end.line][end.column : end.column + 80] if end.line < len(lines) else ""
