"""Recognises a `state` query whose rows prove nothing."""

import re

from evaluator.checks.state.parameters import without_literals

_ALWAYS_A_ROW = re.compile(
    r"\s*SELECT\s+(EXISTS\b|(COUNT|SUM|MIN|MAX|AVG)\s*\((?!.*\b(GROUP|HAVING|OVER)\b))",
    re.IGNORECASE | re.DOTALL,
)
_COMPARED_WITH_NULL = re.compile(r"(?:=|<>)\s*NULL\b", re.IGNORECASE)


def why_query_proves_nothing(query: str, *, has_tests: bool) -> str | None:
    """If the query would give the same answer whatever the data, say how to mend it."""
    if not has_tests and _ALWAYS_A_ROW.match(query):
        return "this query returns a row whatever the data: test it with `equals`"
    if _COMPARED_WITH_NULL.search(without_literals(query)):
        return "in SQL, no comparison with NULL is ever true: write `IS NULL` or `IS NOT NULL`"
    return None
