"""Writes the text of a project's first suite."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any, Self

from evaluator.project.crewai.launchers import EntryPointReview
from evaluator.project.locate import entry_point_of, locate, outline, review_entry_point
from evaluator.project.model import Project
from evaluator.project.outline import EntryPointOutline
from evaluator.project.source import SourceTree
from evaluator.project.streamlit_pages import NO_KEY
from evaluator.secrets import Redactor, is_secret
from evaluator.starter.checks import (
    ProposedCheck,
    checks_from_source,
    flow_end_checks,
    suggested_checks,
)
from evaluator.starter.sandbox import SandboxPrediction, predict_sandbox
from evaluator.starter.variables import ProjectVariables, read_variables
from evaluator.starter.yaml_text import YamlAlias, comment, entry, indent, inline
from evaluator.suite import SCHEMA_URL
from evaluator.suite.settings import SUITE_FORMAT

TODO = "TODO"
CASE = "a typical request"


@dataclass(frozen=True, kw_only=True)
class SkippedLauncher:
    """An entry point that `init` did not use, because of what it does besides running the crew."""

    crew: str
    review: EntryPointReview


@dataclass(frozen=True, kw_only=True)
class SuiteDraft:
    """What `init` has learnt about a project, from which it writes the suite."""

    folder: Path
    project: Project
    outline: EntryPointOutline
    environment: ProjectVariables
    sandbox: SandboxPrediction
    review: EntryPointReview
    launcher: SkippedLauncher | None
    """The entry point that was found first, if one beneath it was chosen instead."""

    @classmethod
    def read(cls, folder: Path, crew: str | None, environ: Mapping[str, str]) -> Self:
        sources = cache(SourceTree)
        project, launcher = locate(folder, crew, sources), None
        review = review_entry_point(project, sources)
        while not crew and len(review.beneath) == 1 and review.is_worth_avoiding:
            key = entry_point_of(project).crew_key_from(folder)
            launcher = launcher or SkippedLauncher(crew=key, review=review)
            project = locate(folder, review.beneath[0].crew_key_from(folder), sources)
            review = review_entry_point(project, sources)
        found = outline(project, sources)
        environment = read_variables([project.home, folder], found, environ)
        return cls(
            folder=folder,
            project=project,
            outline=found,
            environment=environment,
            sandbox=predict_sandbox(project, found, environment.models, folder),
            review=review,
            launcher=launcher,
        )

    @property
    def crew(self) -> str:
        return entry_point_of(self.project).crew_key_from(self.folder)

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: _example(name, value) for name, value in self.outline.inputs.items()}

    @property
    def args(self) -> list[str]:
        return [f"{TODO} {arg}" if arg.startswith("<") else arg for arg in self.outline.args]

    @property
    def keys_to_fill_in(self) -> list[str]:
        """The keys of the case that hold a TODO for the user to replace."""
        given = {"inputs": self.inputs.values(), "args": self.args}
        unknown = [key for key, values in given.items() if any(map(is_todo, values))]
        return (
            unknown
            + ["files"] * bool(self.outline.uploads)
            + ["answers"] * bool(self.outline.prompts)
        )

    def text(
        self,
        checks: list[ProposedCheck] | None = None,
        preface: str = "",
        hosts: Sequence[str] = (),
    ) -> str:
        """Return the suite's YAML, with these checks or else those that the source suggests."""
        if checks:  # A flow that stalls the same way every time must not be recorded as right.
            checks = [*checks, *flow_end_checks(self.outline)]
        checks = checks or list(checks_from_source(self.outline, self.inputs))
        checks = [*checks, *suggested_checks(self.outline, self.project.members)]
        lines = [
            f"# yaml-language-server: $schema={SCHEMA_URL}",
            "# `crewgate validate` checks this file, and `crewgate run` runs it.",
            f"format: {SUITE_FORMAT}",
            f"crew: {inline(self.crew)}",
            "",
            "# A case fails when repeated trials prove that it passes less often than this.",
            "min_pass_rate: 0.8",
            "",
            "# The run stops at this cost, and reports what it has.",
            "budget: {usd: 5}",
            *self.sandbox.lines(),
            *self._env(),
            *hosts,
            *self._tools(),
            "",
            "cases:",
            f"  - name: {CASE}",
            *indent(self._given(checks), 4),
            *indent(comment(preface), 4),
            "    expect:",
            *indent([line for check in checks for line in check.lines()], 6),
        ]
        return Redactor().text("\n".join(lines)) + "\n"

    def _env(self) -> list[str]:
        environment = self.environment
        items = [f"- {inline(name)}" for name in environment.passed]
        items += [f"- {inline(k)}: {inline(v)}" for k, v in environment.settings.items()]
        unset = list(map(self._unset_item, environment.unset))
        why = (
            "The only variables that the crew gets: `NAME` passes one through, and `NAME: value` "
            "sets it. Model keys are not listed, as crewgate adds them to each request."
        ) + " The crew reads those after a `#`, but they had no value." * bool(unset)
        if items:
            return ["", *comment(why), "env:", *indent(items + [f"# {item}" for item in unset])]
        examples = unset or ["- LOG_LEVEL: debug" if environment.models else "- MODEL: gpt-4o-mini"]
        return ["", *comment(why), "# env:", *(f"#   {item}" for item in examples)]

    def _unset_item(self, name: str) -> str:
        """Pass a variable through unless it is surely a setting, as any name may hold a key."""
        if example := self.environment.examples.get(name):
            return f"- {name}: {inline(example)}"
        return f"- {name}: ..." if "MODEL" in name and not is_secret(name) else f"- {name}"

    def _tools(self) -> list[str]:
        tools = [member.name for member in self.project.members if member.kind == "tool"]
        why = "Tools run for real in every trial. Stub any that costs money or changes something."
        stubs = [f"#   {inline(tool)}: {{returns: a fixed reply}}" for tool in dict.fromkeys(tools)]
        return ["", *comment(why), "# tools:", *stubs] if tools else []

    def _given(self, checks: list[ProposedCheck]) -> list[str]:
        outline, lines = self.outline, []
        values = (value for check in checks for value in check.check.values())
        texts = [value.get("text") for value in values if isinstance(value, dict)]
        if self.inputs:
            lines.append("inputs:")
        for name, value in self.inputs.items():
            lines += indent(entry(name, value, anchored=YamlAlias(name) in texts))
        if outline.uploads:
            lines.append(f"files: {inline(dict.fromkeys(outline.uploads, f'{TODO} a real file'))}")
        if self.args:
            lines.append(f"args: {inline(self.args)}")
        if outline.prompts or outline.reviews:
            lines += ["# One for each time that the crew waits for a person, in order.", "answers:"]
        for prompt in outline.prompts:
            lines += indent([*comment(prompt), f"- {TODO}"])
        return lines + ['  - ""  # Accepts a result as it is.'] * outline.reviews


def is_todo(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(TODO)


def _example(name: str, value: Any) -> Any:
    if value is None and name in ("year", "current_year"):
        return str(date.today().year)
    if value is None and name in ("date", "today", "current_date"):
        return date.today().isoformat()
    if value is None or (value != NO_KEY and is_secret(name, str(value))):
        return f"{TODO} a real {name.replace('_', ' ')}"
    return textwrap.dedent(value).strip() if isinstance(value, str) else value
