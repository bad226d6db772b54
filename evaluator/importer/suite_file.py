"""Adds cases to a suite's file as text, so that its comments and layout stay as they are."""

import shutil
from collections.abc import Sequence

import yaml

from evaluator.errors import BadUsage
from evaluator.importer.cases import ImportedCase
from evaluator.starter.yaml_text import indent
from evaluator.suite import Suite, read_suite

_BY_HAND = "It was not changed. Run with --dry-run, and paste the cases in."


def add_cases(suite: Suite, cases: Sequence[ImportedCase]) -> None:
    """Put the cases after the suite's last. The file is replaced only if the result is valid."""
    path = suite.path.resolve()
    draft = suite.path.with_name(f".{suite.path.name}.partial")
    try:
        text = _with_cases(path.read_bytes().decode(), cases)
        draft.write_bytes(text.encode(errors="replace"))
        before, after = suite.cases, read_suite(draft).cases
        if [case.settings for case in after[: len(before)]] != [case.settings for case in before]:
            raise BadUsage("Its last case would change.")
        shutil.copymode(path, draft)
        draft.replace(path)
    except UnicodeDecodeError:
        raise BadUsage(f"{suite.path} is not UTF-8. {_BY_HAND}") from None
    except OSError as error:
        raise BadUsage(f"Cannot write {suite.path}: {error.strerror}. {_BY_HAND}") from None
    except BadUsage as error:
        raise BadUsage(f"Cannot add to {suite.path}. {error}\n{_BY_HAND}") from None
    finally:
        draft.unlink(missing_ok=True)


def _with_cases(text: str, cases: Sequence[ImportedCase]) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    keys = root.value if root else ()
    listed = next((value for key, value in keys if key.value == "cases"), None)
    if listed is None or listed.flow_style:
        raise BadUsage("Its `cases` are not a list with a `-` before each.")
    # A list ends where the next key starts, so it includes the comments above that key.
    lines = text[: listed.end_mark.index].splitlines(keepends=True)
    while not lines[-1].strip() or lines[-1].startswith("#"):
        lines.pop()
    head = "".join(lines)
    newline = "\r\n" if "\r\n" in text else "\n"
    first_item = text.splitlines()[listed.start_mark.line :]
    dash = next(line.index("-") for line in first_item if line.lstrip().startswith("-"))
    added = [line for case in cases for line in ["", *indent(case.lines, dash)]]
    gap = "" if head.endswith("\n") else newline
    return head + gap + newline.join(added) + newline + text[len(head) :]
