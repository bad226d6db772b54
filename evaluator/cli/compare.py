"""`crewgate compare`."""

import os
import sys
from pathlib import Path

import click

from evaluator.cli.options import SANDBOX_OPTIONS, with_options
from evaluator.cli.typed_flags import first_given
from evaluator.compare.comparison import NamedReport, compare_runs
from evaluator.compare.console import print_comparison
from evaluator.errors import BadUsage
from evaluator.options import RunOptions
from evaluator.report.reading import read_report
from evaluator.report.terminal import make_console, plain_text

_FOR_A_RUN = (
    *("config", "tier", "case", "tag", "trials", "out", "concurrency", "model_script"),
    *SANDBOX_OPTIONS,
)


@click.command()
@click.argument("reports", nargs=-1, type=click.Path(path_type=Path))
@click.option("--model", "models", multiple=True, metavar="NAME", help="Give two or more.")
@click.option("--agent", metavar="ROLE", help="Swap only this agent's model.")
@with_options(*_FOR_A_RUN, helps={"tier": "The tier."}, tier="nightly", trials=20)
def compare(
    reports: tuple[Path, ...], models: tuple[str, ...], agent: str | None, options: RunOptions
) -> None:
    """Compare two reports, or runs of the suite on each --model.

    Each of REPORTS is a report.json, or its folder. The first is the one that the others are
    set against.

    Exit codes: 0 compared, whichever is better, 2 bad usage, 3 could not compare all the cases.
    """
    if reports and (models or agent):
        raise BadUsage("Give reports to read, or --model to run the suite, and not both.")
    if reports and (flag := first_given(_FOR_A_RUN)):
        raise BadUsage(f"Give {flag} only with --model. Reports are compared as they are.")
    if len(reports or models) < 2:
        raise BadUsage("Give two reports, or --model twice, as in `--model gpt-4o --model o3`.")
    runs = [NamedReport(str(path), read_report(path)) for path in reports]
    first, *others = runs or _run(options, models, agent)
    console = make_console()
    for other in others:
        found = compare_runs(first, other, among=len(others))
        console.print()
        print_comparison(console, found)
    if models and (script := options.model_script):
        console.print(plain_text(f"The gateway's model was scripted, by {script.name}.", "dim"))
    if models:
        console.print(plain_text(f"The reports are in {options.out / 'compare'}.", "dim"))
    sys.exit(0 if all(run.is_whole for run in (first, *others)) else 3)


def _run(options: RunOptions, models: tuple[str, ...], agent: str | None) -> list[NamedReport]:
    # Comparing two files needs no gateway and no sandbox, so it does not wait for their imports.
    from evaluator.cli.progress import display
    from evaluator.compare.models import run_on_each_model
    from evaluator.plan import make_plan

    plan = make_plan(options, os.environ)
    with display(plan) as progress:
        return run_on_each_model(plan, models, agent, progress)
