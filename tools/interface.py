"""Every name that users can depend on. `python -m tools.interface` adds new ones to the list."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

import crewgate as python_interface
import evaluator.trace
from evaluator.cli import crewgate
from evaluator.report.model import Report
from evaluator.scripted import Script
from evaluator.suite.settings import SuiteFile
from evaluator.worker.adapters.crewai.providers import SPARE_VARIABLES

REPOSITORY = Path(__file__).parents[1]
RELEASED = REPOSITORY / "tests/released/interface.txt"


def names(*, brief: bool = False) -> set[str]:
    """With `brief`, a shape that recurs under one key is spelt out only once."""
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text())
    return {
        *(f"action {side} {name}" for side in ("inputs", "outputs") for name in action[side]),
        *_commands(),
        *_variables(),
        *_fields("suite", SuiteFile.model_json_schema(), brief),
        *_fields("script", Script.model_json_schema(), brief),
        *_fields("report", Report.model_json_schema(), brief),
        *_python(),
    }


def all_commands(group: click.Group = crewgate) -> Iterator[tuple[str, click.Command]]:
    """Yield each command and subcommand, with the words that follow `crewgate` to run it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        assert command
        yield name, command
        if isinstance(command, click.Group):
            yield from ((f"{name} {inner}", each) for inner, each in all_commands(command))


def _commands() -> Iterator[str]:
    for name, command in all_commands():
        yield f"command {name}"
        for parameter in command.params:
            spellings = (*parameter.opts, *parameter.secondary_opts)
            yield from (f"command {name} {flag}" for flag in spellings if flag.startswith("-"))
            if parameter.envvar:
                yield f"variable {parameter.envvar}"


def _variables() -> Iterator[str]:
    """Those that are no flag's are known only by the source that names them."""
    internal = {SPARE_VARIABLES, "CREWGATE_LAUNCH", "CREWGATE_PROXY"}
    for path in (REPOSITORY / "evaluator").rglob("*.py"):
        named = set(re.findall(r'"(CREWGATE_[A-Z_]+)"', path.read_text()))
        # These only pass from crewgate to its own worker, and from that to a child process.
        yield from (f"variable {name}" for name in named - internal)


def _fields(what: str, schema: dict[str, Any], brief: bool) -> Iterator[str]:
    """By path, so that classes can be renamed."""
    seen: set[tuple[str, str]] = set()
    waiting = [("", schema)]
    for path, node in waiting:
        reference, under = node.get("$ref"), path.rpartition(".")[2]
        if reference and not (brief and (reference, under) in seen):
            seen.add((reference, under))
            waiting.append((path, schema["$defs"][reference.rpartition("/")[2]]))
        for key, inner in node.get("properties", {}).items():
            yield f"{what} {path}.{key}"
            waiting.append((f"{path}.{key}", inner))
        yield from (f"{what} {path} = {choice}" for choice in node.get("enum", ()))
        inside = [node.get("items"), node.get("additionalProperties"), *node.get("anyOf", ())]
        waiting += [(path, inner) for inner in inside if isinstance(inner, dict)]


def _python() -> Iterator[str]:
    yield from (f"python crewgate.{name}" for name in python_interface.__all__)
    for name in inspect.signature(python_interface.run).parameters:
        yield f"python crewgate.run({name})"
    result = python_interface.RunResult
    for name in (*dir(result), *result.__annotations__):
        if not name.startswith("_"):
            yield f"python crewgate.RunResult.{name}"
    for name in evaluator.trace.__all__:
        thing = getattr(evaluator.trace, name)
        yield f"python {name}"
        yield from (f"python {name} = {choice}" for choice in typing.get_args(thing))
        if dataclasses.is_dataclass(thing):
            public = {*dir(thing), *(field.name for field in dataclasses.fields(thing))}
            yield from (f"python {name}.{each}" for each in public if not each.startswith("_"))


if __name__ == "__main__":
    known = set(RELEASED.read_text().splitlines()) if RELEASED.exists() else set()
    RELEASED.write_text("".join(f"{name}\n" for name in sorted(known | names(brief=True))))
