"""Finds the `:name` parameters in a query or a URL, and rewrites a query for its database."""

import re
from collections.abc import Sequence

from evaluator.worker.readings.common import PARAMETER

# Only the last alternative matches a parameter. The others skip strings, comments and casts.
_SQL = re.compile(
    r"""\b[Ee]'(?:\\.|[^'\\])*' | '[^']*' | (?:"[^"]*")+ | --[^\n]* | /\*.*?\*/ | ::
    | (?P<tag>\$(?:[A-Za-z_]\w*)?\$).*?(?P=tag) | (?<![\w\]])"""
    + PARAMETER,
    re.VERBOSE | re.DOTALL,
)
_ORIGIN = re.compile(r"(https?://)?[^/?]*")


def in_query(sql: str) -> set[str]:
    """Return the names of the parameters that a query uses."""
    return {found["name"] for found in _SQL.finditer(sql) if found["name"]}


def without_literals(sql: str) -> str:
    """Return a query with a `?` in place of each string, quoted name, comment and parameter."""
    return _SQL.sub("?", sql)


def number_parameters(sql: str, names: Sequence[str]) -> str:
    """Replace the named parameters with `$1`, `$2` and so on, as PostgreSQL requires."""
    marks = {name: f"${number}" for number, name in enumerate(names, 1)}
    return _SQL.sub(lambda found: marks.get(found["name"], found[0]), sql)


def backtick_identifiers(sql: str) -> str:
    """Quote identifiers with backticks, because SQLite reads a misspelt "name" as a string."""

    def requoted(found: re.Match[str]) -> str:
        is_a_name = found[0].startswith('"') and "`" not in found[0]
        return "`{}`".format(found[0][1:-1].replace('""', '"')) if is_a_name else found[0]

    return _SQL.sub(requoted, sql)


def in_url(url: str) -> set[str]:
    """Return the parameters in a URL's path and query. A parameter may not choose the host."""
    path = _ORIGIN.sub("", url, count=1)
    return set(re.findall(PARAMETER, path)) - set(re.findall(PARAMETER, url.removesuffix(path)))
