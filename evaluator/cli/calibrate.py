"""The `crewgate calibrate` command."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from evaluator.calibration.labels import read_labels, save_labels
from evaluator.calibration.wording import describe_corrected_rate, describe_judges
from evaluator.cli.options import with_options
from evaluator.errors import BadUsage
from evaluator.options import RunOptions
from evaluator.plan import make_plan
from evaluator.run.other_judge import judged_by
from evaluator.text import escape_for_log


@click.command()
@click.argument("labels", type=click.Path(path_type=Path))
@click.option(
    "--judge",
    "models",
    metavar="MODEL",
    multiple=True,
    help="Also measure this model, `patronus/EVALUATOR` or `outside/NAME`, by asking it about each "
    "label's evidence. Can be repeated.",
)
@click.option(
    "--save",
    is_flag=True,
    help="Save each --judge's answers beside the suite, so that it counts as measured.",
)
@with_options("config", helps={"config": "The suite whose budget and settings --judge uses."})
def calibrate(labels: Path, models: tuple[str, ...], save: bool, options: RunOptions) -> None:
    """Measure the judge against people, from the labels that the HTML report saves."""
    if save and not models:
        raise BadUsage("--save keeps the answers of another judge. Name one with --judge.")
    saved = read_labels(labels)
    plan = make_plan(options, os.environ) if models else None
    _print(["Each range is a 95% confidence interval.", "", *describe_judges(saved.labels)])
    _print([describe_corrected_rate(saved.labels, saved.sample_of)])
    if plan:
        for model in dict.fromkeys(models):
            answered = judged_by(model, saved.labels, plan)
            _print(["", *describe_judges(answered)])
            if save:
                _print([f"Saved {save_labels(answered, model, plan.suite.folder)}."])


def _print(lines: Iterable[str]) -> None:
    click.echo(escape_for_log("\n".join(lines)))
