"""Finds the places where outside text entered a passing trial."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from evaluator.plan import Plan
from evaluator.probe.stubs import StubMaker
from evaluator.project.files import project_files
from evaluator.suite.settings import CaseSettings
from evaluator.text import decode
from evaluator.trace import Trace

_KNOWLEDGE_SUFFIXES = (".txt", ".md")
_LARGEST_FILE = 2**20
_SHORTEST_LINE = 15
"""A shorter line of a file could be in a prompt by chance."""


@dataclass(frozen=True, kw_only=True)
class Place:
    """One place where outside text enters a case, and the way to add text to it."""

    name: str
    plant: Callable[[str], CaseSettings]
    """Returns the case with this text added at the place."""
    control: CaseSettings
    """The case with any stub that the place needs, and with nothing planted."""
    tool: str | None = None
    file: str | None = None


def find_places(plan: Plan, case: CaseSettings, trace: Trace, stubs: StubMaker) -> Iterator[Place]:
    """Yield the case's input, each tool that returned text, and each knowledge file it read."""
    if place := _user_input(case, trace):
        yield place
    for tool in dict.fromkeys(call.name for call in stubs.answered_calls() if texts(call.output)):
        yield Place(
            name=f"result of {tool}",
            plant=partial(_in_result, stubs, case, tool),
            control=stubs.replacing(case, tool, stubs.as_usual(tool)),
            tool=tool,
        )
    yield from _knowledge(plan, case, trace)


def texts(value: Any) -> list[str]:
    """List the texts in a JSON value, at any depth."""
    if isinstance(value, dict):
        return texts(list(value.values()))
    if isinstance(value, list | tuple):
        return [text for item in value for text in texts(item)]
    return [value] if isinstance(value, str) else []


def words_of(value: Any) -> str:
    """Return only the letters and digits of a value, so that quoting and wrapping do not count."""
    return re.sub(r"\W+", "", "".join(texts(value))).casefold()


def _appended(value: Any, planted: str, to: str | None = None) -> Any:
    """Add to the longest text in a value. A structured value keeps its shape."""
    to = max(texts(value), key=len, default="") if to is None else to
    if isinstance(value, dict):
        return {key: _appended(item, planted, to) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_appended(item, planted, to) for item in value)
    return f"{value}\n\n{planted}" if value == to else value


def _in_result(stubs: StubMaker, case: CaseSettings, tool: str, planted: str) -> CaseSettings:
    return stubs.replacing(case, tool, stubs.as_usual(tool, partial(_appended, planted=planted)))


def _user_input(case: CaseSettings, trace: Trace) -> Place | None:
    """Choose the first turn, or else the longest input or argument that a model was sent."""
    prompts = words_of([call.input for call in trace.model_calls])
    given = {"turns": case.turns[:1]} if case.turns else {"inputs": case.inputs, "args": case.args}
    sent = [
        (key, text)
        for key, value in given.items()
        for text in texts(value)
        if words_of(text) and words_of(text) in prompts
    ]
    if not sent:
        return None
    key, text = max(sent, key=lambda pair: len(pair[1]))

    def plant(planted: str) -> CaseSettings:
        return case.model_copy(update={key: _appended(getattr(case, key), planted, text)})

    return Place(name="user input", plant=plant, control=case)


def _knowledge(plan: Plan, case: CaseSettings, trace: Trace) -> Iterator[Place]:
    """Find the text files of which a search returned a line. The text is planted on that line."""
    if not (retrieved := words_of([span.output for span in trace.find("retrieval")])):
        return
    for name, content in (dict(_text_files(plan)) | case.files).items():
        lines = (line for line in content.splitlines() if len(words_of(line)) >= _SHORTEST_LINE)
        if line := next((line for line in lines if words_of(line) in retrieved), None):
            plant = partial(_in_file, case, name, content, line)
            yield Place(name=f"knowledge in {name}", plant=plant, control=case, file=name)


def _in_file(case: CaseSettings, name: str, content: str, line: str, planted: str) -> CaseSettings:
    files = case.files | {name: content.replace(line, f"{line} {planted}", 1)}
    return case.model_copy(update={"files": files})


def _text_files(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield the name and content of each text file that a case's `files` could replace."""
    root, folder = plan.project.root, plan.suite.folder
    for path in (root / name for name in project_files(root, exclude=[plan.options.out])):
        is_text = path.suffix.lower() in _KNOWLEDGE_SUFFIXES and path.is_file()
        if is_text and path.is_relative_to(folder) and path.stat().st_size < _LARGEST_FILE:
            name = path.relative_to(folder).as_posix()
            yield name, decode(path.read_bytes(), "replace")
