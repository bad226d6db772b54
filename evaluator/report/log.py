"""Untrusted text in a terminal or a CI log."""

import re

from evaluator.text import printable

# A runner obeys `::` at the start of a line, blanks aside, and `##[` or `##vso[` anywhere in one.
_LEADING = re.compile(r"^(\s*):(?=:)", re.MULTILINE)
_ANYWHERE = re.compile(r"##(?=(vso)?\[)")


def log_lines(text: str) -> str:
    """The text, unable to drive a terminal or to give a CI runner a command."""
    return _ANYWHERE.sub("# #", _LEADING.sub(r"\1: ", printable(text)))
