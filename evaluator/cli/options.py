"""The flags of a run. Each is also the variable `CREWGATE_<OPTION>`."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import click

from evaluator.options import RunOptions, SandboxKind, Shard

Command = Callable[..., Any]

_PATH = click.Path(path_type=Path)


class _LinesParameter(click.types.StringParamType):
    """A repeatable flag whose variable has a value on each line, since values may have spaces."""

    def split_envvar_value(self, rv: str) -> list[str]:
        return [line.strip() for line in rv.splitlines() if line.strip()]


class _ShardParameter(click.ParamType):
    """A shard, written as I/N."""

    name = "shard"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, Shard):
            return value
        parts = re.fullmatch(r"\s*([0-9]{1,4})/([0-9]{1,4})\s*", value)
        if not (parts and 1 <= int(parts[1]) <= int(parts[2])):
            self.fail(f"{value!r} is not I/N with I from 1 to N, as in 2/4.", param, ctx)
        return Shard(int(parts[1]), int(parts[2]))


def _only_one_suite(_: click.Context, __: click.Parameter, paths: tuple[Path, ...]) -> Path:
    if len(set(paths)) > 1:
        raise click.BadParameter("this command takes one suite at a time. Run it once for each.")
    return paths[0]


_FLAGS: dict[str, dict[str, Any]] = {
    "config": {
        "type": _PATH,
        "multiple": True,  # Otherwise click would keep the last one, and say nothing.
        "callback": _only_one_suite,
        "metavar": "FILE",
        "help": "The suite.",
    },
    "tier": {"metavar": "NAME", "help": "The tier: smoke, unless a GitHub event picks another."},
    "case": {
        "type": _LinesParameter(),
        "multiple": True,
        "metavar": "GLOB",
        "help": "Run only the cases whose names match. Can be repeated.",
    },
    "tag": {
        "type": _LinesParameter(),
        "multiple": True,
        "metavar": "TAG",
        "help": "Run only the cases that have this tag. Repeat it to run those with any of them.",
    },
    "trials": {
        "type": click.IntRange(1, 10_000),
        "metavar": "N",
        "help": "Run exactly N trials of each case, and compare the plain rate with the minimum.",
    },
    "out": {"type": _PATH, "metavar": "DIR", "help": "Where the report and traces go."},
    "concurrency": {
        "type": click.IntRange(1, 500),
        "metavar": "N",
        "help": "The most trials at once: 20, unless set.",
    },
    "model_script": {
        "type": _PATH,
        "metavar": "FILE",
        "help": "Have the gateway answer from this script, in place of any provider.",
    },
    "recordings": {
        "type": _PATH,
        "metavar": "DIR",
        "help": "Model traffic: nightly runs write it here, and smoke runs replay it.",
    },
    "otlp": {"metavar": "FILE|URL", "help": "Export the traces there, as OTLP."},
    "baseline": {
        "type": _PATH,
        "metavar": "REPORT",
        "help": "Compare with this earlier report, in place of the history.",
    },
    "base": {
        "metavar": "COMMIT",
        "help": "Run a failing case on this commit too, before blaming the change for it.",
    },
    "history": {
        "type": _PATH,
        "metavar": "DIR",
        "help": "The folder that holds the default branch's results.",
    },
    "write_history": {"help": "This is a run of the default branch: add it to the history."},
    "shard": {
        "type": _ShardParameter(),
        "metavar": "I/N",
        "help": "Run the Ith of N parts of the suite. `crewgate merge` joins them.",
    },
    "sandbox": {
        "type": click.Choice(get_args(SandboxKind)),
        "help": "Where the crew runs. auto is Docker if an engine answers.",
    },
    "python": {
        "metavar": "INTERPRETER",
        "help": "Use the local sandbox, in this existing environment.",
    },
    "base_image": {"metavar": "IMAGE", "help": "The image that the crew's is built on."},
    "index_url": {"metavar": "URL", "help": "The package index to install from."},
    "ca_bundle": {"type": _PATH, "metavar": "FILE", "help": "Certificates to trust, as PEM."},
    "wheels": {"type": _PATH, "metavar": "DIR", "help": "Install from this folder of wheels."},
    "build_network": {"metavar": "NAME", "help": "The Docker network for the build, such as host."},
}


def with_options(
    *names: str, helps: Mapping[str, str] | None = None, **defaults: Any
) -> Callable[[Command], Command]:
    """Give a command these flags, gathered into its `options` argument.

    `helps` replaces the help text of some of them for this command.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(*args: Any, **given: Any) -> Any:
            options = RunOptions(**{name: given.pop(name) for name in names})
            return command(*args, options=options, **given)

        for name in reversed(names):
            default = defaults.get(name, getattr(RunOptions, name))
            settings = dict(_FLAGS[name])
            settings["help"] = (helps or {}).get(name, settings["help"])
            flag = name.replace("_", "-")
            gathered = click.option(
                *(["-c"] if name == "config" else []),
                f"--{flag}/--no-{flag}" if name == "write_history" else f"--{flag}",
                default=[default] if name == "config" else default,
                show_default=bool(default),
                envvar=f"CREWGATE_{name.upper()}",
                **settings,
            )(gathered)
        return gathered

    return decorate


run_options = with_options(*(field.name for field in dataclasses.fields(RunOptions)))

# CREWGATE_OUT is where a run writes, so for this argument it says where to read.
saved_run = click.argument("run", type=_PATH, default=RunOptions.out, envvar="CREWGATE_OUT")

SANDBOX_OPTIONS = (
    *("sandbox", "python", "base_image"),
    *("index_url", "ca_bundle", "wheels", "build_network"),
)
