"""Predicts the `sandbox` settings without which a project's first trial could not start."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import Dependencies, find_dependencies
from evaluator.project.dependencies.missing import SandboxAddition, predict_additions
from evaluator.project.dependencies.old_crewai import TooOldCrewAI, old_code_advice
from evaluator.project.frameworks import CREWAI
from evaluator.project.model import Project
from evaluator.project.outline import EntryPointOutline
from evaluator.starter.variables import provider_name
from evaluator.starter.yaml_text import comment, indent, inline
from evaluator.suite.sandbox import SandboxSettings


@dataclass(frozen=True, kw_only=True)
class SandboxPrediction:
    """What the dependency files and the imports say about a project's first build."""

    additions: tuple[SandboxAddition, ...] = ()
    written_for_crewai: str | None = None
    """The release that the project pins, if that is older than any that crewgate supports."""
    problem: str | None = None
    """The error that would stop the build or the first trial."""

    def lines(self) -> list[str]:
        """Return the suite's `sandbox` section, with a comment that explains each addition."""
        body = []
        if self.written_for_crewai:
            body += comment(
                f"crewgate cannot observe this release, so the code runs on {CREWAI.oldest}. "
                "Remove the line when you upgrade."
            )
            body.append(f"written_for_crewai: {inline(self.written_for_crewai)}")
        for key, values in _by_key(self.additions).items():
            reasons = dict.fromkeys(each.reason for each in self.additions if each.key == key)
            body += [line for reason in reasons for line in comment(reason)]
            body.append(f"{key}: {inline(values)}")
        return ["", "sandbox:", *indent(body)] if body else []


def predict_sandbox(
    project: Project,
    outline: EntryPointOutline,
    models: tuple[str, ...],
    suite_dir: Path,
    written_for: str | None = None,
) -> SandboxPrediction:
    """Compare what the code imports, and what its models need, with what would be installed."""

    def installed(added: tuple[SandboxAddition, ...]) -> Dependencies:
        settings = SandboxSettings.model_validate(
            {"written_for_crewai": written_for, **_by_key(added)}
        )
        return find_dependencies(project.home, settings, suite_dir=suite_dir)

    def missing(found: Dependencies) -> tuple[SandboxAddition, ...]:
        providers = dict.fromkeys(map(provider_name, models))
        return tuple(predict_additions(outline.imports, providers, found, suite_dir))

    try:
        # Another file, extra or group changes what is installed, so look again after adding one.
        declared = tuple(each for each in missing(installed(())) if each.key != "packages")
        found = installed(declared)
    except CannotEvaluate as error:
        if isinstance(error, TooOldCrewAI) and error.release and not written_for:
            return predict_sandbox(project, outline, models, suite_dir, error.release)
        return SandboxPrediction(problem=str(error))
    additions = (*declared, *(each for each in missing(found) if each.key == "packages"))
    problem = old_code_advice(outline.old_form, found, suite_dir)
    return SandboxPrediction(additions=additions, written_for_crewai=written_for, problem=problem)


def _by_key(additions: tuple[SandboxAddition, ...]) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for each in additions:
        merged[each.key] = list(dict.fromkeys([*merged.get(each.key, []), *each.values]))
    return merged
