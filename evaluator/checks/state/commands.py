"""Recognises a `state` command whose exit code proves nothing."""

import re

from evaluator.checks.state.readings import StateReading
from evaluator.text import quote

_LAST_PART_SUCCEEDS = re.compile(r"""(\|\||;)\s*(true|exit 0|echo [^;&|]*)\s*$""")
# A pipeline exits with the code of its last command, and these succeed whatever they are given.
_LAST_FILTER_SUCCEEDS = re.compile(r"""(?<!\|)\|\s*(tail|head|tee|cat|wc)(\s[^;&|()`'"]*)?$""")
# A script that crashes exits with 1, like one that answers "no". Only what it printed tells which.
_CRASH = re.compile(
    r"""^(?:E\ +)?(?!Assertion)[\w.]+(?:Error|Exception):
    | :\ No\ module\ named | Cannot\ find\ module
    | :\ (?:command\ )?not\ found$ | :\ [Ss]yntax\ error
    """,
    re.MULTILINE | re.VERBOSE,
)


def always_succeeds(line: str) -> bool:
    """Return whether a shell line ends like `|| true` or `| tail`, and cannot exit before it."""
    if _LAST_FILTER_SUCCEEDS.search(line):
        return not re.search(r"&&|pipefail|\bexit\b|\bset -\w*e", line)
    before, removed = _LAST_PART_SUCCEEDS.subn("", line)
    return bool(removed) and not re.search(r"\bexit\b|\bset -\w*e| -c ", before)


def describe_breakage(reading: StateReading) -> str | None:
    """Say in a clause how a command broke, or return None if it ran properly."""
    if reading.missing_script:
        return f"there is no file {reading.missing_script}"
    if reading.code and _CRASH.search(reading.log):
        return f"it crashed with {quote(' '.join(reading.log.splitlines()[-3:]), 400)}"
    return None
