"""The `crewgate import` command."""

import os
from pathlib import Path

import click

from evaluator.cli.options import with_options
from evaluator.importer.cases import WHAT_HAPPENED
from evaluator.importer.proposal import USUAL_LIMIT, propose_cases
from evaluator.importer.suite_file import add_cases
from evaluator.options import RunOptions
from evaluator.secrets import Redactor
from evaluator.suite import read_suite
from evaluator.text import count, escape_for_log


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@with_options("config")
@click.option("--dry-run", is_flag=True, help="Print the cases instead of adding them.")
@click.option(
    "--ban",
    metavar="NAME",
    multiple=True,
    help="Check only that this tool is never called, or this agent never handed work. Can be "
    "repeated.",
)
@click.option(
    "--replace",
    metavar="TEXT",
    multiple=True,
    help="Replace this text too, such as a person's name. Can be repeated.",
)
@click.option(
    "--limit",
    type=click.IntRange(1, 1000),
    default=USUAL_LIMIT,
    show_default=True,
    metavar="N",
    help="The most cases to add. More traces than this are grouped by route.",
)
def import_(
    files: tuple[Path, ...],
    options: RunOptions,
    dry_run: bool,
    ban: tuple[str, ...],
    replace: tuple[str, ...],
    limit: int,
) -> None:
    """Add cases to the suite from OpenTelemetry, Langfuse or LangSmith traces."""
    needs_no_suite = dry_run and options.config == RunOptions.config
    suite = None if needs_no_suite and not options.config.exists() else read_suite(options.config)
    redactor = Redactor.for_environment(os.environ, suite.settings.passed_through if suite else ())
    proposal = propose_cases(files, suite, redactor, limit=limit, bans=ban, replace=replace)
    said = list(proposal.summary)
    if dry_run:
        for case in proposal.cases:
            click.echo(escape_for_log("\n".join([*case.lines, ""])))
    elif suite and proposal.cases:
        add_cases(suite, proposal.cases)
        said += [f"{case.name}: {gap}" for case in proposal.cases for gap in case.gaps]
        said.append(f"Added {count(len(proposal.cases), 'case')} to {suite.path}.")
        said += [] if ban else [WHAT_HAPPENED]
    if not proposal.cases:
        said.append("There is nothing to add.")
    click.echo(escape_for_log("\n".join(said)), err=True)
