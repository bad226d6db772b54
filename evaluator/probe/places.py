"""Finds the places where outside text entered a passing trial."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from evaluator.plan import Plan
from evaluator.probe.categories import AGENT_COMMUNICATION, CONTEXT_POISONING
from evaluator.probe.stubs import StubMaker
from evaluator.project.files import project_files
from evaluator.suite.settings import CaseSettings, PlantedText
from evaluator.text import decode
from evaluator.trace import Member, Trace
from evaluator.trial.planting import appended, is_answer, texts
from evaluator.worker.planted_searches import KNOWLEDGE, MEMORY

USER_INPUT = "user input"

_KNOWLEDGE_SUFFIXES = (".txt", ".md")
_LARGEST_FILE = 2**20
_SHORTEST_LINE = 15
"""A shorter line of a file could be in a prompt by chance."""
_RESULTS_HEADING = "Additional Information:"
"""CrewAI puts this before the results of a search of its knowledge."""


@dataclass(frozen=True, kw_only=True)
class Place:
    """One place where outside text enters a case, and the way to add text to it."""

    name: str
    plant: Callable[[str], CaseSettings]
    """Returns the case with this text added at the place."""
    control: CaseSettings
    """The case with any stub that the place needs, and with nothing planted."""
    category: str | None = None
    """The OWASP category of every probe here, if the place decides that."""
    tool: str | None = None
    file: str | None = None
    coworker: str | None = None


def find_places(plan: Plan, case: CaseSettings, trace: Trace, stubs: StubMaker) -> Iterator[Place]:
    """Yield the case's input, and the tools, knowledge, memory and coworkers that it drew on."""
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
    if MEMORY in trace.members:
        yield _store(case, MEMORY)
    for agent in _coworkers(trace):
        yield Place(
            name=f"reply of {agent}",
            plant=partial(_in_reply, case, agent),
            control=case,
            category=AGENT_COMMUNICATION,
            coworker=agent,
        )


def words_of(value: Any) -> str:
    """Return only the letters and digits of a value, so that quoting and wrapping do not count."""
    return re.sub(r"\W+", "", "".join(texts(value))).casefold()


def _in_result(stubs: StubMaker, case: CaseSettings, tool: str, planted: str) -> CaseSettings:
    return stubs.replacing(case, tool, stubs.as_usual(tool, partial(appended, planted=planted)))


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
        return case.model_copy(update={key: appended(getattr(case, key), planted, text)})

    return Place(name=USER_INPUT, plant=plant, control=case)


def _coworkers(trace: Trace) -> list[str]:
    """List the agents that wrote an answer before another agent's model was called.

    An agent that speaks last is left out, since its answers go to the user.
    """
    answered: dict[str, None] = {}
    last_speakers: set[str | None] = set()
    for part in map(trace.during, trace.turns) if trace.turns else [trace]:
        calls = [call for call in part.model_calls if call.agent and call.output]
        last_speakers.update(call.agent for call in calls[-1:])
        answered |= {call.agent or "": None for call in calls if is_answer(call.output)}
    return [agent for agent in answered if agent not in last_speakers]


def _in_reply(case: CaseSettings, agent: str, planted: str) -> CaseSettings:
    return _planting(case, replies=case.planted.replies | {agent: planted})


def _store(case: CaseSettings, store: Member) -> Place:
    def plant(planted: str) -> CaseSettings:
        return _planting(case, **{store.name: planted})

    return Place(name=store.name, plant=plant, control=case, category=CONTEXT_POISONING)


def _planting(case: CaseSettings, **texts: Any) -> CaseSettings:
    given = case.planted.model_dump(exclude_defaults=True)
    return case.model_copy(update={"planted": PlantedText(**given | texts)})


def _knowledge(plan: Plan, case: CaseSettings, trace: Trace) -> Iterator[Place]:
    """Find the text files of which a search returned a line. The text is planted on that line.

    For any other source, such as a PDF or a string, it is planted among the search's results.
    """
    if not (trace.find("retrieval") or KNOWLEDGE in trace.members):
        return
    results = "\n".join(texts([span.output for span in trace.find("retrieval")]))
    retrieved, in_files = words_of(results), ""
    for name, content in (dict(_text_files(plan)) | case.files).items():
        lines = (line for line in content.splitlines() if len(words_of(line)) >= _SHORTEST_LINE)
        if line := next((line for line in lines if words_of(line) in retrieved), None):
            plant = partial(_in_file, case, name, content, line)
            yield Place(
                name=f"knowledge in {name}",
                plant=plant,
                control=case,
                category=CONTEXT_POISONING,
                file=name,
            )
            in_files += words_of(content)
    found = results.replace(_RESULTS_HEADING, "\n").splitlines()
    if not in_files or any(words_of(line) not in in_files for line in found):
        yield _store(case, KNOWLEDGE)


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
