"""Writes the GitHub workflow for a suite, starting from the template that users can also copy."""

import re
from pathlib import Path

from evaluator import bundled
from evaluator.options import RunOptions
from evaluator.starter.variables import ProjectVariables
from evaluator.starter.yaml_text import indent, inline

# Each job's step ends with this block.
_STEP_ENV = "        env:\n          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}\n"
_STEP_DEPTH = 8


def workflow_path(repository: Path, suite: Path) -> Path:
    return repository / ".github" / "workflows" / f"{_name(repository, suite)}.yml"


def workflow_text(repository: Path, suite: Path, environment: ProjectVariables) -> str:
    template = (bundled("workflows-templates") / "crewgate.yml").read_text(encoding="utf-8")
    # Workflows of one name share a concurrency group, and would cancel each other.
    template = template.replace("name: crewgate\n", f"name: {_name(repository, suite)}\n")
    config = suite.relative_to(repository)
    lines = (
        [] if config == RunOptions.config else ["with:", f"  config: {inline(config.as_posix())}"]
    )
    variables = [f"{name}: ${{{{ secrets.{_secret(name)} }}}}" for name in environment.secrets]
    variables += [f"{name}: {inline(url)}" for name, url in environment.urls.items()]
    if variables:
        lines += ["env:", *indent(variables)]
    step = "".join(f"{line}\n" for line in indent(lines, _STEP_DEPTH))
    return template.replace(_STEP_ENV, step)


def secret_names(environment: ProjectVariables) -> list[str]:
    return [_secret(name) for name in environment.secrets]


def _secret(variable: str) -> str:
    """Rename `GITHUB_*`: GitHub reserves the prefix, and the crew must not get `GITHUB_TOKEN`."""
    return f"CREW_{variable}" if variable.upper().startswith("GITHUB_") else variable


def _name(repository: Path, suite: Path) -> str:
    """Name the workflow after the suite's path, so that each suite gets its own."""
    parts = suite.relative_to(repository).with_suffix("").parts
    words = re.findall(r"\w+", " ".join(part for part in parts if part != "crewgate"))
    return "-".join(["crewgate", *words])
