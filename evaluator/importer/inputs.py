"""Decides how a recorded run's inputs or messages are given to the crew in a case."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import regex

from evaluator.errors import BadUsage
from evaluator.importer.runs import RecordedRun
from evaluator.suite import Suite
from evaluator.suite.document import read_document
from evaluator.text import quote

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_TASK_FILES = ("tasks.yaml", "config/tasks.yaml", "[!.]*/config/tasks.yaml", "src/**/tasks.yaml")


@dataclass(frozen=True, kw_only=True)
class InputRules:
    """What a suite and its project say about the inputs that the crew takes."""

    message: str | None = None
    """The input that takes the user's message, if the suite has a `conversation`."""
    templates: tuple[str, ...] = ()
    """The descriptions of CrewAI tasks, with their `{placeholders}`."""

    @classmethod
    def of(cls, suite: Suite) -> "InputRules":
        conversation = suite.settings.conversation
        return cls(
            message=conversation.message if conversation else None,
            templates=tuple(dict.fromkeys(_task_templates(suite.folder))),
        )

    def with_inputs(self, run: RecordedRun) -> RecordedRun:
        """Return the run with the inputs that its tasks show, if the export lacks them."""
        return dataclasses.replace(run, inputs=self._from_tasks(run)) if run.inputs is None else run

    def case_keys(self, run: RecordedRun) -> tuple[dict[str, Any], str | None]:
        """Return the case's `inputs` and `turns`, and a sentence on anything that is missing."""
        keys: dict[str, Any] = {"inputs": run.inputs} if run.inputs else {}
        if run.messages and self.message:
            return keys | {"turns": run.messages}, None
        if run.messages:
            return keys, (
                "The export does not say which input took the user's message. Set `conversation` "
                f"and import again, or add it to `inputs`: {quote(run.messages[-1], 400)}"
            )
        if run.inputs is None:
            return keys, "The export lacks the crew's inputs. Add `inputs` if the crew takes any."
        return keys, None

    def _from_tasks(self, run: RecordedRun) -> dict[str, str] | None:
        """Recover the inputs by comparing each task as it ran with its template."""
        inputs: dict[str, str] = {}
        for template in self.templates:
            pieces = _PLACEHOLDER.split(template)
            fixed, names = pieces[::2], pieces[1::2]
            if not names or not all(fixed[1:-1]) or not "".join(fixed).strip():
                continue  # Nothing would show where one input ends, or that this is the task.
            pattern = regex.compile("(.*?)".join(map(regex.escape, fixed)), regex.DOTALL)
            for task in run.tasks:
                try:
                    found = pattern.fullmatch(task, timeout=1)
                except TimeoutError:
                    continue
                if found:
                    inputs = dict(zip(names, found.groups(), strict=True)) | inputs
        return inputs or None


def _task_templates(folder: Path) -> Iterator[str]:
    for path in sorted(path for pattern in _TASK_FILES for path in folder.glob(pattern)):
        try:
            tasks = read_document(path).data
        except BadUsage:
            continue  # The case will say that its inputs are missing.
        for task in tasks.values() if isinstance(tasks, dict) else ():
            if isinstance(task, dict) and isinstance(task.get("description"), str):
                yield task["description"]
