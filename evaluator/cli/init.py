"""The `crewgate init` command, which writes a first suite and its workflow."""

import os
from dataclasses import replace
from pathlib import Path

import click

from evaluator.cli.options import SANDBOX_OPTIONS, with_options
from evaluator.cli.progress import display
from evaluator.cli.typed_flags import first_given
from evaluator.errors import BadUsage, CrewgateError
from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import Plan
from evaluator.project.entry_points import relative, repository_of
from evaluator.report.model import Report
from evaluator.starter.next_steps import next_steps
from evaluator.starter.observe import TRIALS, observe, observe_draft
from evaluator.starter.observed_hosts import hosts_section
from evaluator.starter.suite import SuiteDraft
from evaluator.starter.workflow import workflows
from evaluator.starter.yaml_text import comment, indent
from evaluator.suite import read_suite
from evaluator.text import escape_for_log

_FOR_A_RUN = ("tier", "case", "trials", "concurrency", "model_script", *SANDBOX_OPTIONS)


@click.command()
@click.option("--crew", metavar="ENTRY", help="The entry point, if there are several.")
@click.option("--dry-run", is_flag=True, help="Print the files instead of writing them.")
@click.option(
    "--observe",
    "observing",
    is_flag=True,
    help="Run the crew a few times, and propose the checks that held each time. If there is a "
    "suite already, run its cases and print the checks.",
)
@with_options("config", *_FOR_A_RUN, helps={"tier": "The tier."}, tier="smoke", trials=TRIALS)
def init(options: RunOptions, crew: str | None, dry_run: bool, observing: bool) -> None:
    """Write a first suite and its workflows. No file is ever overwritten."""
    if not observing and (flag := first_given(_FOR_A_RUN)):
        raise BadUsage(f"Give {flag} only with --observe. Without it, nothing runs.")
    if observing and dry_run:
        raise BadUsage("Give --observe, which runs the crew, or --dry-run, and not both.")
    suite = _suite_path(options.config)
    options = replace(options, config=Path(_shown(suite)))
    if crew and suite.exists():
        raise BadUsage(
            f"--crew is for a new suite, and {options.config} is already there. "
            "Edit its `crew`, or name another file with -c."
        )
    if observing and suite.exists():
        _print_observed(options)
        return
    click.echo("Reading the project…", err=True)
    draft = SuiteDraft.read(suite.parent, _crew_key(crew, suite), os.environ)
    _say(f"Found {draft.crew}.")
    text, failure = draft.text(), None
    if observing:
        try:
            seen = observe_draft(text, options, _run)
            text = draft.text(seen.checks, preface=seen.caveat, hosts=hosts_section(seen.traces))
        except CrewgateError as error:
            failure = error

    repository = repository_of(suite.parent) or _outermost(draft.project.root)
    files = {suite: text, **workflows(repository, suite, draft.environment)}
    is_new = not suite.exists()
    for path, content in files.items():
        (_print if dry_run else _write)(path, content)
    if failure:
        raise failure
    steps = next_steps(draft, options.config, is_new=is_new)
    _say("\n".join(["", "Next:", *("  - " + step.replace("\n", "\n    ") for step in steps)]))


def _suite_path(config: Path) -> Path:
    path = config / RunOptions.config if config.is_dir() else config
    if not path.parent.is_dir():
        raise BadUsage(f"--config: there is no folder {path.parent}. Make it first.")
    path = path.parent.resolve() / path.name
    other = path.with_suffix(".yml")
    return other if other.exists() and not path.exists() else path


def _crew_key(crew: str | None, suite: Path) -> str | None:
    """Use the `crew` of an existing suite, for which only the workflow may be missing."""
    return crew or (read_suite(suite).settings.crew if suite.exists() else None)


def _outermost(root: Path) -> Path:
    """Guess where the repository will be when there is none yet: the working folder, if it fits."""
    return Path.cwd() if root.is_relative_to(Path.cwd()) else root


def _run(plan: Plan) -> Report:
    return Pipeline(display=display).run(plan)


def _print_observed(options: RunOptions) -> None:
    observed = observe(options, _run)
    if hosts := hosts_section([trace for seen in observed for trace in seen.traces]):
        click.echo(escape_for_log("\n".join([*hosts[1:], ""])))
    for seen in observed:
        checks = [line for check in seen.checks for line in check.lines()]
        lines = [*comment(f"For the case: {seen.case}"), *comment(seen.caveat), "expect:"]
        click.echo(escape_for_log("\n".join(indent([*lines, *indent(checks), ""], 4))))
    _say(f"{options.config} is unchanged. Copy in the checks that you want.")


def _write(path: Path, text: str) -> None:
    if os.path.lexists(path):
        _say(f"Kept {_shown(path)}, which is already there.")
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise BadUsage(
            f"Cannot write {_shown(path)}: {error.strerror}. Use --dry-run to print it instead."
        ) from None
    _say(f"Wrote {_shown(path)}.")


def _print(path: Path, text: str) -> None:
    kept = " (already there, and would be kept)" if path.exists() else ""
    click.echo(escape_for_log(f"--- # {_shown(path)}{kept}\n{text}"), nl=False)


def _shown(path: Path) -> str:
    return relative(path, Path.cwd())


def _say(text: str) -> None:
    """Print on standard error, so that standard output holds only YAML."""
    click.echo(escape_for_log(text), err=True)
