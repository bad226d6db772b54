"""Writes the GitHub workflows for a suite, from the templates that users can also copy."""

import re
from pathlib import Path

from evaluator import bundled
from evaluator.options import RunOptions
from evaluator.starter.variables import ProjectVariables
from evaluator.starter.yaml_text import indent, inline

# Each job's step ends with this block.
_STEP_ENV = "        env:\n          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}\n"
_STEP_DEPTH = 8


def workflows(repository: Path, suite: Path, environment: ProjectVariables) -> dict[Path, str]:
    """Return the workflow for pull requests and the one for the night, by the path of each."""
    folder, name = repository / ".github" / "workflows", _name(repository, suite)
    step = _step_settings(repository, suite, environment)
    files = {}
    for suffix in ("",) if _has_schedule(folder / f"{name}.yml") else ("", "-nightly"):
        template = bundled("workflows-templates") / f"crewgate{suffix}.yml"
        text = template.read_text(encoding="utf-8").replace(_STEP_ENV, step)
        # Workflows of one name share a concurrency group, and would cancel each other.
        text = text.replace(f"name: crewgate{suffix}\n", f"name: {name}{suffix}\n")
        files[folder / f"{name}{suffix}.yml"] = text.replace(
            "crewgate-nightly.yml", f"{name}-nightly.yml"
        )
    return files


def _has_schedule(workflow: Path) -> bool:
    """Whether an existing workflow runs the night too, so that a second would run it twice."""
    return workflow.is_file() and bool(re.search(rb"(?m)^\s+schedule:", workflow.read_bytes()))


def _step_settings(repository: Path, suite: Path, environment: ProjectVariables) -> str:
    """Return the `with` and `env` blocks of the step that runs crewgate."""
    config = suite.relative_to(repository)
    lines = (
        [] if config == RunOptions.config else ["with:", f"  config: {inline(config.as_posix())}"]
    )
    variables = [f"{name}: ${{{{ secrets.{_secret(name)} }}}}" for name in environment.secrets]
    variables += [f"{name}: {inline(url)}" for name, url in environment.urls.items()]
    if variables:
        lines += ["env:", *indent(variables)]
    return "".join(f"{line}\n" for line in indent(lines, _STEP_DEPTH))


def secret_names(environment: ProjectVariables) -> list[str]:
    return [_secret(name) for name in environment.secrets]


def _secret(variable: str) -> str:
    """Rename `GITHUB_*`: GitHub reserves the prefix, and the crew must not get `GITHUB_TOKEN`."""
    return f"CREW_{variable}" if variable.upper().startswith("GITHUB_") else variable


def _name(repository: Path, suite: Path) -> str:
    """Name the workflow after the suite's path, so that each suite gets its own."""
    parts = suite.relative_to(repository).with_suffix("").parts
    words = re.findall(r"\w+", " ".join(part for part in parts if part != "crewgate"))
    # A name that ends in `-nightly` could be that of another suite's night.
    return "-".join(["crewgate", *words, *["suite"] * (words[-1:] == ["nightly"])])
