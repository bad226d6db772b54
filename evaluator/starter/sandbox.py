"""Predicts the `sandbox` settings without which a project's first trial could not start."""

from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import find_dependencies
from evaluator.project.dependencies.missing import SandboxAddition, predict_additions
from evaluator.project.model import Project
from evaluator.project.outline import EntryPointOutline
from evaluator.starter.variables import provider_name
from evaluator.starter.yaml_text import comment, indent, inline
from evaluator.suite.sandbox import SandboxSettings


@dataclass(frozen=True, kw_only=True)
class SandboxPrediction:
    """What the dependency files and the imports say about a project's first build."""

    additions: tuple[SandboxAddition, ...] = ()
    problem: str | None = None
    """The error that would stop the build."""

    def lines(self) -> list[str]:
        """Return the suite's `sandbox` section, with a comment that explains each addition."""
        body = []
        for key, values in _by_key(self.additions).items():
            reasons = dict.fromkeys(each.reason for each in self.additions if each.key == key)
            body += [line for reason in reasons for line in comment(reason)]
            body.append(f"{key}: {inline(values)}")
        return ["", "sandbox:", *indent(body)] if body else []


def predict_sandbox(
    project: Project, outline: EntryPointOutline, models: tuple[str, ...], suite_dir: Path
) -> SandboxPrediction:
    """Compare what the code imports, and what its models need, with what would be installed."""

    def missing(settings: SandboxSettings) -> tuple[SandboxAddition, ...]:
        found = find_dependencies(project.home, settings, suite_dir=suite_dir)
        providers = dict.fromkeys(map(provider_name, models))
        return tuple(predict_additions(outline.imports, providers, found, suite_dir))

    try:
        # Another file, extra or group changes what is installed, so look again after adding one.
        declared = tuple(each for each in missing(SandboxSettings()) if each.key != "packages")
        rest = missing(SandboxSettings.model_validate(_by_key(declared)))
    except CannotEvaluate as error:
        return SandboxPrediction(problem=str(error))
    return SandboxPrediction(additions=(*declared, *(a for a in rest if a.key == "packages")))


def _by_key(additions: tuple[SandboxAddition, ...]) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for each in additions:
        merged[each.key] = list(dict.fromkeys([*merged.get(each.key, []), *each.values]))
    return merged
