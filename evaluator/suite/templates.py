"""Fills the `{column}` placeholders of a case with the cells of a dataset's row."""

import json
import re
from typing import Any

from evaluator.checks.state.source import CODE_KEYS
from evaluator.errors import BadUsage
from evaluator.suite.datasets import DatasetRow
from evaluator.suite.document import KeyPath
from evaluator.trace.names import name_key

# This does not match JSON, or the `{3}` and `{2,5}` of regular expressions. `{{` escapes a brace.
_COLUMN = r"[^\W\d](?:[\w .\-]|\[-?\d+\])*"
_PLACEHOLDER = re.compile(rf"\{{\{{({_COLUMN})\}}\}}|\{{({_COLUMN})\}}")
# A placeholder as Jinja or Python would write it: `{{ id }}`, `{price:.2f}` or `{row['id']}`.
_FOREIGN = re.compile(r"\{\{? *(?P<whole>(?P<first>[^\W\d][\w-]*(?=[.\[!]|:\S| *\|))?[^{}]*)\}\}?")
_SHELL_VARIABLE = re.compile(r"\$\{\w+\}")


def columns_in(template: Any, where: KeyPath = ()) -> set[str]:
    """Return the columns that a case uses. Raises BadUsage for one in SQL, a URL or a command."""
    match template:
        case str() if _is_code(where):
            if spliced := columns_in(_SHELL_VARIABLE.sub("", template)):
                raise _splice(min(spliced), in_command="command" in where)
        case str():
            return {found[2] for found in _PLACEHOLDER.finditer(template) if found[2]}
        case dict():
            inner = (columns_in(part, (*where, key)) for key, part in template.items())
            return columns_in(list(template)).union(*inner)
        case list():
            return set().union(*(columns_in(part, (*where, i)) for i, part in enumerate(template)))
    return set()


def refuse_foreign_placeholders(template: Any, row: DatasetRow, where: KeyPath = ()) -> None:
    """Raise BadUsage for braces that name a column in a form that would not be filled in."""
    if isinstance(template, dict | list):
        for key, part in template.items() if isinstance(template, dict) else enumerate(template):
            refuse_foreign_placeholders(part, row, (*where, key))
    elif isinstance(template, str) and not _is_code(where):
        for found in _FOREIGN.finditer(_PLACEHOLDER.sub("", template)):
            names = (name.strip() for name in (found["whole"], found["first"] or ""))
            for name in (n for n in names if re.match(r"[^\W\d]|\d.*[^\W\d]", n)):
                if name_key(name) in row.cells:
                    remedy = (
                        f"Write {{{name}}}, or a path such as {{{name}.field}} or {{{name}[0]}}"
                    )
                    if not re.fullmatch(_COLUMN, name):
                        remedy = "Rename that column: use letters, digits and spaces"
                    raise BadUsage(f"{found[0]} would be sent as it stands. {remedy}.")


def fill(template: Any, row: DatasetRow, where: KeyPath = ()) -> Any:
    """Fill in the placeholders. A value that is only a placeholder takes the type of its cell."""

    def cell(found: re.Match[str]) -> Any:
        if not found[2]:
            return f"{{{found[1]}}}"
        value = row.value(found[2])
        if where[-3:-1] == ("state", "headers") and "$" in str(value):
            raise BadUsage(
                f"line {row.line} of the dataset puts a `$` in a header, where it would be read "
                "as a variable. Take it out, or pass the value in the URL."
            )
        return value

    def as_text(found: re.Match[str]) -> str:
        value = cell(found)
        return value if isinstance(value, str) else _json_text(value)

    match template:
        case str() if _is_code(where):
            return _PLACEHOLDER.sub(lambda found: cell(found) if found[1] else found[0], template)
        case str() if whole := _PLACEHOLDER.fullmatch(template):
            return cell(whole)
        case str() if "{" in template:
            return _PLACEHOLDER.sub(
                lambda found: _in_place(as_text(found), template[: found.start()], where), template
            )
        case dict():
            return {
                _PLACEHOLDER.sub(as_text, key): fill(value, row, (*where, key))
                for key, value in template.items()
            }
        case list():
            return [fill(item, row, (*where, index)) for index, item in enumerate(template)]
    return template


def _in_place(cell: str, before: str, where: KeyPath) -> str:
    """In a banned pattern, `Pro (annual)` may be meant as text or as a pattern, so catch both."""
    is_banned_pattern = "never" in where[:3] and where[-1] == "matches"
    syntax = re.sub(r"\\.", "", before)
    is_in_a_set = syntax.count("[") > syntax.count("]")
    if is_banned_pattern and not is_in_a_set and re.search(r"\((?!\?)|\w[$*?[]|\+", cell):
        return f"(?:{cell}|{re.escape(cell)})" if _is_a_pattern(cell) else re.escape(cell)
    return cell


def _is_a_pattern(cell: str) -> bool:
    try:
        re.compile(cell)
    except re.error:
        return False
    return True


def _is_code(where: KeyPath) -> bool:
    match where:
        case ("expect", _, "state", key, *_) | ("expect", _, "never", "state", key, *_):
            return key in CODE_KEYS
    return False


def _splice(column: str, *, in_command: bool) -> BadUsage:
    name = re.sub(r"\W", "_", column, flags=re.ASCII)
    use = f'"${name}"' if in_command else f":{name}"
    return BadUsage(
        f"a cell is never written into SQL, a URL or a command. In place of {{{column}}}, write "
        f'{use}, and add `with: {{{name}: "{{{column}}}"}}` to that `state` check. '
        "Write {{braces}} twice to keep them as text."
    )


def _json_text(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)
