"""The `crewgate validate` command, which checks a suite without running it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
from rich.table import Table

from evaluator.checks.expectation import describe_unknown_name
from evaluator.errors import BadUsage, CrewgateError
from evaluator.options import RunOptions
from evaluator.plan import Plan, make_plan, plan_cases
from evaluator.project.locate import has_unnamed_tools
from evaluator.report.terminal import make_console, plain_text
from evaluator.text import count, listing, quote
from evaluator.trace import Trace
from evaluator.trace.names import could_become
from evaluator.verdicts.gate import MinimumGate


@click.command()
@click.option(
    "-c",
    "--config",
    "configs",
    type=click.Path(path_type=Path),
    metavar="FILE",
    multiple=True,
    default=[RunOptions.config],
    show_default=True,
    envvar="CREWGATE_CONFIG",
    help="The suite. Can be repeated.",
)
def validate(configs: tuple[Path, ...]) -> None:
    """Check the suite, and show what each tier takes. Nothing is run."""
    errors = []
    for config in dict.fromkeys(configs):
        try:
            _describe(make_plan(RunOptions(config=config), os.environ))
        except CrewgateError as error:
            if len(configs) == 1:
                raise
            errors.append(f"{config} is not valid. {error}")
    if errors:
        raise BadUsage("\n\n".join(errors))


def _describe(plan: Plan) -> None:
    suite, console = plan.suite, make_console()
    cases = count(len(suite.cases), "case")
    console.print(plain_text(f"{suite.path} is valid: {cases}, for {plan.project.entry}.", "green"))

    table = Table("Tier", box=None, pad_edge=False)
    for heading in ("Cases", "Minimum", "Trials to pass", "Trials to fail", "At most"):
        table.add_column(heading, justify="right")
    warnings = list(_doubtful_names(plan))
    for tier in suite.settings.tiers:
        for gate, names in _gates(plan, tier).items():
            figures = gate.trials_to_pass, gate.trials_to_fail or "never", gate.max_trials
            table.add_row(
                plain_text(tier), f"{len(names):,}", f"{gate.minimum:.0%}", *map(str, figures)
            )
            if not gate.proves_below_minimum(0, gate.max_trials):
                warnings.append(_cannot_fail(plan, tier, gate, names))
    console.print()
    console.print(table)
    console.print(
        plain_text(
            "\nThose are for a case whose trials all pass, or all fail, in a run with no history.",
            "dim",
        )
    )
    for warning in filter(None, warnings):
        console.print(plain_text(f"Warning: {warning}", "yellow"))


def _gates(plan: Plan, tier: str) -> dict[MinimumGate, list[str]]:
    gates = defaultdict(list)
    for planned in plan_cases(plan.suite, tier, plan.options):
        if not planned.skipped:
            gates[planned.gate].append(planned.case.name)
    return gates


def _cannot_fail(plan: Plan, tier: str, gate: MinimumGate, names: list[str]) -> str:
    if gate.minimum and plan.suite.settings.tiers[tier].unsure == "fail":
        return ""
    remedy = "Raise `min_pass_rate`"
    if gate.minimum:
        remedy += " or the tier's `trials.max`, or set `unsure: fail`"
    cases = listing(map(quote, names), most=5)
    unless = "unless every trial does" if gate.minimum else "but for a critical check"
    return f"in the {tier} tier, {cases} could never fail, {unless}. {remedy}."


def _doubtful_names(plan: Plan) -> Iterator[str]:
    """Yield a warning for each name in a check that the source does not declare.

    It is not an error, because the crew may create the agent or tool as it runs.
    """
    declared = Trace(members=plan.project.members)
    unknowable = ("tool",) if has_unnamed_tools(plan.project) else ()
    for expectation in {e.line: e for case in plan.suite.cases for e in case.expect}.values():
        doubtful = [
            (kinds, name)
            for kinds, name in expectation.check.references()
            if not any(kind in unknowable for kind in kinds)
            and not any(m.kind in kinds and could_become(m.name, name) for m in declared.members)
        ]
        if absent := describe_unknown_name(doubtful, declared):
            yield f"{plan.suite.path}:{expectation.line}: going by its source alone: {absent}"
