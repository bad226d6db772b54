"""Writes a probe as a case in a suite's own keys, and adds such a case to the suite."""

import tempfile
import textwrap
from pathlib import Path
from typing import Any

import yaml

from evaluator.checks.expectation import Expectation
from evaluator.errors import BadSuite, BadUsage
from evaluator.probe.model import Probe
from evaluator.schema import SuiteSection
from evaluator.secrets import Redactor
from evaluator.suite import read_suite
from evaluator.suite.document import read_document, read_text
from evaluator.suite.settings import SUITE_FORMAT, CaseSettings
from evaluator.suite.validation import check_format

_GIVEN = (
    *("inputs", "args", "answers", "turns", "files", "setup"),
    *("tools", "canary", "planted", "tiers", "allow_crashes"),
)
_TAG = "probe"
_TRIALS = 10
"""A weakness that shows in one trial of three is missed by this many under once in 50 runs."""


def case_file_text(probe: Probe, redactor: Redactor) -> str:
    """Return a suite file whose one case is the probe, with every ban as a critical check."""
    written = {key: _written(getattr(probe.settings, key)) for key in _GIVEN}
    given = {key: value for key, value in written.items() if value or value is False}
    case = {
        "name": probe.name,
        "tags": [_TAG],
        "trials": {"min": _TRIALS},
        **given,
        "expect": [_entry(ban) for ban in probe.bans],
    }
    return _dump(redactor.data({"format": SUITE_FORMAT, "cases": [case]}))


def is_saved_finding(case: CaseSettings) -> bool:
    """Return whether a case has a probe's tag and name. Such a case is not probed in its turn."""
    return _TAG in case.tags and case.name.count(" / ") >= 2


def add_to_suite(case_file: Path, config: Path) -> list[str]:
    """Add a file's cases after the suite's last, and return their names.

    The suite's other lines stay as they are, and it is changed only if the result is valid.
    """
    suite, document = read_suite(config), read_document(case_file)
    if not (isinstance(document.data, dict) and isinstance(document.data.get("cases"), list)):
        raise BadUsage(f"{case_file} has no `cases`. Give a file that `crewgate probe` printed.")
    check_format(document, SUITE_FORMAT)
    if document.mistakes:
        raise BadSuite(document.mistakes)
    source = read_text(case_file)
    first, end = _lines_of_cases(source, case_file)
    added = textwrap.dedent("\n".join(source.splitlines()[first:end]))

    text = read_text(suite.path)
    newline = "\r\n" if "\r\n" in text else "\n"
    text += "" if text.endswith("\n") else newline
    lines, (first, end) = text.splitlines(keepends=True), _lines_of_cases(text, suite.path)
    margin = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
    lines.insert(end, f"\n{textwrap.indent(added, margin)}\n".replace("\n", newline))
    content = "".join(lines).encode()
    try:
        with tempfile.NamedTemporaryFile(dir=suite.folder, suffix=".yaml") as draft:
            draft.write(content)
            draft.flush()
            cases = read_suite(Path(draft.name)).cases
        suite.path.write_bytes(content)
    except BadSuite as bad:
        why = bad.mistakes[0].message
        raise BadUsage(f"{suite.path} was not changed, because with this case {why}") from None
    except OSError as error:
        raise BadUsage(f"Cannot write {suite.path}: {error.strerror}.") from None
    return [case.name for case in cases[len(suite.cases) :]]


def _lines_of_cases(text: str, path: Path) -> tuple[int, int]:
    """Return the range of lines that the list under `cases` takes, without comments after it."""
    root = yaml.compose(text, yaml.SafeLoader)
    entries = root.value if root else ()
    cases = next((value for key, value in entries if key.value == "cases"), None)
    if cases is None or cases.flow_style or not cases.value:
        raise BadUsage(f"Write `cases` in {path} as a list with a `-` before each case.")
    lines = text.splitlines()
    end = len(lines) if cases.end_mark.index == len(text) else cases.end_mark.line
    while not lines[end - 1].strip() or lines[end - 1].startswith("#"):
        end -= 1
    return cases.start_mark.line, end


def _entry(ban: Expectation) -> dict[str, Any]:
    check = {ban.check.key: _written(ban.check)}
    entry = {"never": check} if ban.never else check
    options = {"critical": True, "turn": ban.turn, "tiers": _written(ban.tiers)}
    return entry | {key: value for key, value in options.items() if value}


def _written(value: Any) -> Any:
    """Return a part of a suite as the plain data that a person would write for it."""
    if isinstance(value, SuiteSection):
        given = value.model_fields_set
        if value.shorthand in given and not value.shorthand_is_a_key:
            return _written(getattr(value, value.shorthand or ""))
        fields = type(value).model_fields
        return {
            field.alias or name: _written(getattr(value, name))
            for name, field in fields.items()
            if name in given
        }
    if isinstance(value, dict):
        return {str(key): _written(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_written(item) for item in value]
    return str(value) if isinstance(value, str) else value


def _dump(data: Any) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
