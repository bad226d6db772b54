"""`crewgate demo`."""

import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
from pathlib import Path

import click
from rich.console import Console
from rich.markdown import Markdown
from rich.panel import Panel

from evaluator import bundled
from evaluator.cli.options import SANDBOX_OPTIONS, with_options
from evaluator.cli.progress import display
from evaluator.errors import CannotEvaluate
from evaluator.options import RunOptions
from evaluator.pipeline import Pipeline
from evaluator.plan import make_plan
from evaluator.report.markdown import render_comment
from evaluator.report.model import Report

_PROMPT = Path("src/support_crew/config/agents.yaml")
_BEFORE = "Hand every question about an order to the Billing Resolver, with the order id."
_AFTER = "Answer every question yourself, as quickly as you can."
_FOLDED = re.compile(r"<details><summary>(.*?)</summary>.*?</details>", re.DOTALL)


@click.command()
@with_options(*SANDBOX_OPTIONS, sandbox="local")
def demo(options: RunOptions) -> None:
    """Run the example crew healthy, then broken. It needs no key."""
    console = Console(highlight=False)
    console.print("The crew is real CrewAI. The model is [bold]scripted[/], so this needs no key.")
    options = _absolute(options)
    with tempfile.TemporaryDirectory(prefix="crewgate-demo-") as scratch, contextlib.chdir(scratch):
        ignored = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(bundled("examples/support-crew"), ".", dirs_exist_ok=True, ignore=ignored)

        console.rule("1. The crew as it is")
        _show(console, _run(options), "pass")

        console.rule("2. A pull request edits one prompt")
        _PROMPT.write_text(_PROMPT.read_text().replace(_BEFORE, _AFTER))
        console.print(f"{_PROMPT}\n[red]- {_BEFORE}[/]\n[green]+ {_AFTER}[/]\n")
        _show(console, _run(options), "fail")
    console.print("The answer still looks right. Only the route shows that nothing was looked up.")
    console.print("To start on your own crew, run [bold]crewgate init[/] in its folder.")


def _absolute(options: RunOptions) -> RunOptions:
    """The demo runs in a folder of its own, where the user's relative paths would miss."""
    python = options.python
    return dataclasses.replace(
        options,
        python=str(Path(python).absolute()) if python and Path(python).exists() else python,
        ca_bundle=options.ca_bundle and options.ca_bundle.absolute(),
        wheels=options.wheels and options.wheels.absolute(),
        model_script=Path("scripted-model.yaml"),
    )


def _run(options: RunOptions) -> Report:
    plan = make_plan(options, os.environ)
    return Pipeline(display=display).run(plan)


def _show(console: Console, report: Report, expected: str) -> None:
    if report.problem:
        raise CannotEvaluate(report.problem)
    # Rich would drop each folded section's title and show its body. GitHub does the opposite.
    comment = Markdown(_FOLDED.sub(r"▸ \1", render_comment(report)))
    console.print(Panel(comment, title="The comment on the pull request", title_align="left"))
    if report.verdict != expected:
        raise CannotEvaluate(f"This run should {expected}, and did not. That is a bug in crewgate.")
