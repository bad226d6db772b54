"""Recognises a `state` command whose exit code proves nothing."""

import re

from evaluator.checks.state.readings import StateReading
from evaluator.text import quote

_LAST_PART_SUCCEEDS = re.compile(r"""(\|\||;)\s*(true|exit 0|echo [^;&|]*)\s*$""")
# A pipeline exits with the code of its last command, and these succeed whatever they are given.
_LAST_FILTER_SUCCEEDS = re.compile(r"""(?<!\|)\|\s*(tail|head|tee|cat|wc)(\s[^;&|()`'"]*)?$""")
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'""")
_BETWEEN_COMMANDS = re.compile(r"(?<![\\&|\s])\s*[;\n]\s*")
_A_TEST = re.compile(
    r"(?:! )?(?:e?grep -\w*q|test |\[ |cmp |diff |jq -e|(?:python3? -m )?pytest\b"
    r"|python3? \S*(?:check|test|valid|verif)\w*\.py)"
)
_READS_EXIT_CODES = re.compile(r"\bset -\w*e|\$\?|<<|\b(?:exit|then|do)\b")
# A search of a missing file finds nothing, which `!` turns into a success.
_NOTHING_SEARCHED = re.compile(r"^(?:e?grep|jq): .*No such file.*", re.MULTILINE)
# The summaries of unittest and pytest.
_NO_TEST_RAN = re.compile(
    r"^Ran (\d+) tests? .*\s+OK \(skipped=\1\)|^=* ?\d+ skipped\b.* in [\d.]+s", re.MULTILINE
)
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


def advise_on_search(line: str) -> str | None:
    """If a command is one search whose exit code does not say what it found, give the remedy."""
    if re.search(r"[|;&\n]", _QUOTED.sub("...", line.strip())):
        return None
    if re.match(r"find (?!.*-exec).* -\w", line):
        return "`find` exits with 0 even if it finds nothing: add a test, such as `matches: \\S`"
    if re.match(r"grep (?:-\w+ )*-[a-zA-Z]*v", line):
        return "`grep -v` succeeds if any one line lacks the text: write `! grep -q`, or add a test"
    return None


def ignored_test(script: str) -> str | None:
    """Return a test whose exit code is dropped, because a script exits with its last command's."""
    if _READS_EXIT_CODES.search(script):
        return None
    commands = _BETWEEN_COMMANDS.split(_QUOTED.sub("...", script).strip().rstrip(";"))
    # A command whose output is saved may be there for that, and one before `&&` is a condition.
    lasts = (each.rpartition("&&")[2].strip() for each in commands[:-1])
    return next(
        (each for each in lasts if _A_TEST.match(each) and not re.search(r"[|>]", each)), None
    )


def describe_breakage(reading: StateReading) -> str | None:
    """Say in a clause how a command broke, or return None if it ran properly."""
    if reading.missing_script:
        return f"there is no file {reading.missing_script}"
    if not reading.code and _NO_TEST_RAN.search(reading.log):
        return "every one of its tests was skipped"
    if missing := _NOTHING_SEARCHED.search(reading.log):
        return f"it printed {quote(missing[0], 400)}"
    if reading.code and _CRASH.search(reading.log):
        return f"it crashed with {quote(' '.join(reading.log.splitlines()[-3:]), 400)}"
    return None
