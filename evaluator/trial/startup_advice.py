"""Adds the place, the likely cause and a remedy to the error of a crew that could not start.

The errors come from the user's code and its libraries, so their messages are all there is to go by.
"""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evaluator.errors import CrewgateError
from evaluator.plan import Plan
from evaluator.project.dependencies import Dependencies, find_dependencies
from evaluator.project.dependencies.dating import dating_advice
from evaluator.project.dependencies.inferred import well_known_package
from evaluator.project.dependencies.missing import SandboxAddition, find_provider, predict_additions
from evaluator.project.dependencies.old_crewai import old_code_advice
from evaluator.project.dependencies.pins import framework_pins, has_pins, unpinning_advice
from evaluator.project.files import IGNORE_FILE, project_files
from evaluator.project.locate import outline, review_entry_point
from evaluator.project.outline import EntryPointOutline
from evaluator.secrets import is_secret
from evaluator.suite.additions import suite_lines
from evaluator.text import listing
from evaluator.trace import Raised, Trace
from evaluator.trial.assembly import NO_PROVIDER

NAME_THE_PROVIDER = (
    "CrewAI needs the provider in the model's name, as in `groq/NAME`. "
    "That holds for a LangChain model too, of which CrewAI keeps only the name."
)

_OWN_FRAME = re.compile(r'File "([^/<"][^"]*)", line (\d+)')
# Matches every frame, and captures the library's name if the file is in one.
_FRAME = re.compile(r'File "(?:[^"]*-packages/(\w+))?')
_LIBRARY_IMPORT = re.compile(r'-packages/(\w+)[^"]*", line \d+, in <module>')
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_NO_NAME = re.compile(r"cannot import name '\w+' from '(\w+)[\w.]*' \(.*-packages")
_NO_FILE = re.compile(r"No such file or directory: '([^']+)'")
_DENIED = re.compile(r"(?:Permission denied|Read-only file system): '(/[^']+)'")
_EXTRA = re.compile(r"crewai\[([\w-]+)\]")
_NO_LITELLM = re.compile(r"Fallback to LiteLLM is not available")
# CrewAI's tools offer to install their client library, in a question or in an ImportError.
_TOOL_PACKAGE = re.compile(r"missing the '([\w.-]+)' package|`(?:uv add|pip install) (\w[\w.-]*)`")
_FOREIGN_MODEL = re.compile(r"validation errors? for \w+\n(.*\n)*?\w*llm\.BaseLLM")
_REFUSED_BY_NEW_CREWAI = re.compile(
    r"validation errors? for (Agent|Task|Crew)\b|(from|named) '(langchain|crewai_tools)[.']"
    rf"|{NO_PROVIDER}"
)
_LACKS_A_VALUE = re.compile(r"None|(?i:missing|not set|api.?key|environment)")
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b")
_REMOVED_FROM_SETUPTOOLS = "pkg_resources"
_ADD = "Add this to the suite:"


class StartupAdvisor:
    """Explains start-up errors for one run. It reads the project only if there is one."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._project = plan, plan.project
        self._settings = plan.suite.settings.sandbox
        self._suite_dir = plan.suite.path.resolve().parent

    def explain(self, trace: Trace, variables: Collection[str]) -> Trace:
        """Return the trace with a fuller reason, if it ended at start-up. It had `variables`."""
        reason, raised = trace.reason or "", trace.raised
        early = raised and (
            not trace.model_calls or "ImportError" in raised.types or NO_PROVIDER in raised.message
        )
        if not (trace.ending == "unrunnable" or (trace.ending == "raised" and early)):
            return trace
        if raised is None:
            return replace(trace, reason=f"{reason} {self._missing_package(reason) or ''}".strip())
        if frames := _OWN_FRAME.findall(raised.traceback):
            reason = f"{reason.rstrip('. ')}. See {frames[-1][0]}, line {frames[-1][1]}."
        if advice := self._advice(raised, variables):
            reason = f"{reason.rstrip('. ')}. {advice}"
        return replace(trace, reason=reason)

    def explain_framework_import(self, error: str) -> str:
        """Return the remedy for a framework that is installed and does not import."""
        if advice := self._missing_package(error):
            return advice
        if (found := self._dependencies) is None:
            return "Correct the versions in the environment that you gave crewgate."
        if not has_pins(found):
            return self._or_by_date(
                "Pin versions that work together, in the project or under `sandbox.packages`."
            )
        kept = [*self._settings.packages, *framework_pins(found)]
        return f"Correct or update {found.origin}. {unpinning_advice(kept)}\n{found.choice}".strip()

    def _advice(self, raised: Raised, variables: Collection[str]) -> str | None:
        importers = _FRAME.findall(raised.traceback)
        library = importers[-1] if importers else ""
        if advice := self._old_code(raised) or self._missing_package(raised.message, by=library):
            return advice
        if NO_PROVIDER in raised.message:
            return NAME_THE_PROVIDER
        if _FOREIGN_MODEL.search(raised.message):
            return (
                "This CrewAI does not accept another library's model object, such as LangChain's. "
                'Give the agent `llm="provider/NAME"` or a `crewai.LLM` instead.'
            )
        if "SyntaxError" in raised.types:
            return "If it needs a newer Python, set `sandbox.python_version`."
        if changed := _NO_NAME.search(raised.message):
            if library not in ("", changed[1]):
                return self._or_by_date(
                    f"The installed `{library}` was made for another version of `{changed[1]}`. "
                    "Pin a version of it that fits, in the project or under `sandbox.packages`."
                )
            return self._changed_library(changed[1])
        if absent := _NO_FILE.search(raised.message):
            return self._missing_file(absent[1])
        if denied := _DENIED.search(raised.message):
            return self._not_writable(denied[1])
        if importing := _fails_on_import(raised):
            return self._or_by_date(
                f"The installed `{importing}` fails while it is imported. Pin versions that work "
                "together, in the project or under `sandbox.packages`."
            )
        return None if "ImportError" in raised.types else self._missing_variable(raised, variables)

    def _or_by_date(self, advice: str) -> str:
        by_date = self._dependencies and dating_advice(self._dependencies)
        return f"{advice} {by_date}" if by_date else advice

    def _old_code(self, raised: Raised) -> str | None:
        if not (self._dependencies and _REFUSED_BY_NEW_CREWAI.search(raised.message)):
            return None
        return old_code_advice(self._outline.old_form, self._dependencies, self._suite_dir)

    @cached_property
    def _dependencies(self) -> Dependencies | None:
        """What crewgate installed, or None if the user supplied the environment."""
        if self._plan.options.python or self._settings.image or self._settings.dockerfile:
            return None
        return find_dependencies(self._project.home, self._settings, suite_dir=self._suite_dir)

    @cached_property
    def _copied(self) -> list[Path]:
        return project_files(self._project.root)

    @cached_property
    def _outline(self) -> EntryPointOutline:
        try:
            return outline(self._project)
        except CrewgateError:
            return EntryPointOutline()

    def _missing_package(self, message: str, by: str = "") -> str | None:
        """Advise on a package that the message asks for. `by` is the library that raised it."""
        if extra := _EXTRA.search(message):
            return self._install(f"crewai[{extra[1]}]", f"CrewAI needs its `{extra[1]}` extra.")
        if _NO_LITELLM.search(message):
            return self._install("crewai[litellm]", "CrewAI needs its `litellm` extra.")
        if module := _NO_MODULE.search(message):
            return self._own_module(module[1]) or self._missing_module(module[1], by)
        if package := _TOOL_PACKAGE.search(message):
            return self._install(package[1] or package[2], "A tool needs its client library.")
        return None

    def _missing_module(self, module: str, by: str) -> str:
        if module == _REMOVED_FROM_SETUPTOOLS:
            return self._install("setuptools<81", "It is part of older releases of setuptools.")
        found, top = self._dependencies, module.partition(".")[0]
        if found and (addition := find_provider(module, found, self._suite_dir)):
            return self._add(addition)
        known = well_known_package(module)
        if top != module and (known is None or known == well_known_package(top)):
            # Python names the first part that it cannot find, so the top package is installed.
            return self._changed_library(top)
        reason = (
            f"`{by}` uses it without installing it." if by else "The project does not declare it."
        )
        doubt = "" if known else " Check that its package has the name given here."
        return self._install(known or top.replace("_", "-"), reason + doubt)

    def _changed_library(self, module: str) -> str:
        package = (well_known_package(module) or module.replace("_", "-")).partition("[")[0]
        return self._or_by_date(
            f"The installed version of `{package}` does not have it. If the name is right, pin "
            "the version that the code was written for, in the project or under `sandbox.packages`."
        )

    def _install(self, package: str, reason: str) -> str:
        if self._dependencies is None:
            return f"{reason} Install `{package}` in the environment that you gave crewgate."
        # Each attempt costs a build, so add the other imports that are sure to be missing too.
        others = predict_additions(self._outline.imports, (), self._dependencies, self._suite_dir)
        more = (value for each in others if each.key == "packages" for value in each.values)
        return self._add(SandboxAddition(key="packages", values=(package, *more), reason=reason))

    def _add(self, addition: SandboxAddition) -> str:
        values = list(dict.fromkeys([*getattr(self._settings, addition.key), *addition.values]))
        lines = suite_lines("sandbox", {addition.key: values})
        choice = self._dependencies.choice if self._dependencies else ""
        return f"{addition.reason} {_ADD}{lines}\n{choice}".strip()

    def _own_module(self, module: str) -> str | None:
        """Advise on a module of the project's own that was left out, or is not on the path."""
        root, home = self._project.root, self._project.home
        parts = tuple(module.split("."))
        for base in (home, home / "src", (root / self._project.entry).parent):
            if left_out := self._left_out(
                Path(f"{base.joinpath(*parts)}.py"), base.joinpath(*parts)
            ):
                return left_out
        for file in (file for file in self._copied if file.suffix == ".py"):
            names = file.with_suffix("").parts
            if module in names:
                folder = os.path.relpath(root.joinpath(*names[: names.index(module)]), home)
                lines = suite_lines("env", [f"PYTHONPATH: {folder}"])
                return f"It is in {folder}, which is not on Python's path. {_ADD}{lines}"
        return None

    def _missing_file(self, name: str) -> str | None:
        if "/" not in name and "." not in name:
            return (
                f"If `{name}` is a program, list its Debian package under "
                "`sandbox.system_packages`."
            )
        project, chosen = self._project, self._settings.working_directory
        current = self._suite_dir / chosen if chosen else project.home
        if left_out := self._left_out(current / name, project.root / name):
            return left_out
        above_entry = (project.root / project.entry.partition(":")[0]).parents
        for folder in (each for each in above_entry if each.is_relative_to(project.root)):
            if (
                not Path(name).is_absolute()
                and folder != current
                and os.path.lexists(folder / name)
            ):
                shown = os.path.relpath(folder, self._suite_dir)
                lines = suite_lines("sandbox", {"working_directory": shown})
                return (
                    f"The crew expects to be run from {shown}/, where that file is. {_ADD}{lines}"
                )
        return (
            f"A trial runs in {os.path.relpath(current, self._suite_dir)}/, and the project has no "
            "such file or folder. Add it, or give it to the case under `files`."
        )

    def _not_writable(self, path: str) -> str:
        cause = (
            "A trial is not root, and writes only to its copy of the project, its home folder and "
            "its temporary folder."
        )
        beneath = review_entry_point(self._project).beneath
        keys = [f"`crew: {each.crew_key_from(self._suite_dir)}`" for each in beneath]
        skip = f" If the crew itself does not need that, write {listing(keys, 'or', 3)}."
        image = f" To use {path}, give a `sandbox.dockerfile` that lets every user write there."
        return cause + (skip if keys else "") + image

    def _left_out(self, *paths: Path) -> str | None:
        root = self._project.root
        for path in (Path(os.path.normpath(path)) for path in paths):
            if path.is_relative_to(root) and os.path.lexists(path):
                inside = path.relative_to(root)
                if not any(file.is_relative_to(inside) for file in self._copied):
                    return (
                        f"{inside} is not copied into trials. Remove it from {IGNORE_FILE}. If it "
                        "holds secrets, as .env does, list them under the suite's `env` instead."
                    )
        return None

    def _missing_variable(self, raised: Raised, given: Collection[str]) -> str | None:
        text = f"{raised.message}\n{raised.traceback}"
        unset = [name for name in self._outline.variables if name not in given]
        named = [name for name in unset if re.search(rf"\b{re.escape(name)}\b", text, re.I)]
        named += [n for n in _VARIABLE.findall(raised.message) if is_secret(n) and n not in given]
        suspected = unset if _LACKS_A_VALUE.search(raised.message) else []
        names = list(dict.fromkeys(named or suspected))
        if not names:
            return None
        doubt = "" if named else "This may be why: "
        advice = (
            f"{doubt}The crew reads {listing(names)}, which the trial did not get. "
            "Set the value in your shell, or in a .env file beside the suite."
        )
        return f"{advice} {_ADD}{suite_lines('env', names)}"


def _fails_on_import(raised: Raised) -> str | None:
    """Return the library that was being imported, if the error suggests a wrong version."""
    mismatch = not {"AttributeError", "TypeError", "ImportError"}.isdisjoint(raised.types)
    found = _LIBRARY_IMPORT.search(raised.traceback)
    return found[1] if found and mismatch else None
