"""Finding each `:name` in a query or a URL, and spelling a query for its database."""

import re
from collections.abc import Sequence

from evaluator.worker.readings.common import PARAMETER

# Only the last branch is a parameter. The others step over what may hold a colon.
_SQL = re.compile(
    r"""\b[Ee]'(?:\\.|[^'\\])*' | '[^']*' | (?:"[^"]*")+ | --[^\n]* | /\*.*?\*/ | ::
    | (?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag) | (?<![\w\]])"""
    + PARAMETER,
    re.VERBOSE | re.DOTALL,
)
_ORIGIN = re.compile(r"(https?://)?[^/?]*")


def in_query(sql: str) -> set[str]:
    return {found["name"] for found in _SQL.finditer(sql) if found["name"]}


def number_parameters(sql: str, names: Sequence[str]) -> str:
    """With `$1`, `$2` and so on for those names, as PostgreSQL takes them."""
    marks = {name: f"${number}" for number, name in enumerate(names, 1)}
    return _SQL.sub(lambda found: marks.get(found["name"], found[0]), sql)


def backtick_identifiers(sql: str) -> str:
    """SQLite takes a misspelt "name" for text, but refuses a misspelt `name`."""

    def requoted(found: re.Match[str]) -> str:
        is_a_name = found[0].startswith('"') and "`" not in found[0]
        return "`{}`".format(found[0][1:-1].replace('""', '"')) if is_a_name else found[0]

    return _SQL.sub(requoted, sql)


def in_url(url: str) -> set[str]:
    """In its path and query. No value may choose the host."""
    path = _ORIGIN.sub("", url, count=1)
    return set(re.findall(PARAMETER, path)) - set(re.findall(PARAMETER, url.removesuffix(path)))
