"""Runs a suite for a Python program, through the same flags and pipeline as `crewgate run`."""

import asyncio
import contextlib
import os
import shlex
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from evaluator.cli.options import run_options
from evaluator.cli.publishing import terminal_pipeline
from evaluator.errors import BadUsage, CannotEvaluate, CrewgateError
from evaluator.options import RunOptions, SandboxKind
from evaluator.pipeline import Pipeline
from evaluator.plan import Plan, make_plan
from evaluator.report import wording
from evaluator.report.model import CaseReport, Report
from evaluator.report.otlp import export
from evaluator.report.reading import read_trial_trace
from evaluator.report.views import write_views
from evaluator.run.session import STOP_REASONS
from evaluator.text import escape_for_log, suggest
from evaluator.trace import Trace

__all__ = ["BadUsage", "CannotEvaluate", "CrewgateError", "RunResult", "run"]

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class RunResult:
    """The result of a run. It is true only if the run passed, so `assert run()` is a real test."""

    report: Report
    """The contents of `report.json`, with its fields as attributes."""
    folder: Path
    """The folder that holds the report, its views and the traces."""

    @property
    def passed(self) -> bool:
        """Whether the run passed. It is false for a failure, and for a run that had an error."""
        return self.report.verdict == "pass"

    def case(self, name: str) -> CaseReport:
        """Return the report on the case with this name, or raise BadUsage."""
        for case in self.report.cases:
            if case.name == name:
                return case
        names = [case.name for case in self.report.cases]
        raise BadUsage(f"The run has no case `{name}`. {suggest(name, names)}")

    def traces(self, name: str) -> list[Trace]:
        """Read the trace of each trial of the case with this name."""
        return [read_trial_trace(record, self.folder) for record in self.case(name).records]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<RunResult: {wording.headline(self.report)}>"

    def __str__(self) -> str:
        cases = wording.cases_needing_attention(self.report)
        parts = [describe_run(self.report), *(describe_case(c, self.folder) for c in cases)]
        return "\n\n".join(parts)


def run(
    config: FilePath | None = None,
    *,
    tier: str | None = None,
    case: str | Sequence[str] = (),
    tag: str | Sequence[str] = (),
    trials: int | None = None,
    out: FilePath | None = None,
    model_script: FilePath | None = None,
    sandbox: SandboxKind | None = None,
    python: FilePath | None = None,
    flags: str | Sequence[str] = (),
) -> RunResult:
    """Run a suite as `crewgate run` does, without printing progress or exiting.

    Each argument is the flag of the same name, and `flags` takes any others, such as
    `["--concurrency", "4"]`. This raises BadUsage for a mistake in the suite or the arguments, and
    CannotEvaluate if no report can be made. Any other problem gives a result that has not passed.
    """
    given = {"config": config, "tier": tier, "trials": trials, "out": out}
    given |= {"model-script": model_script, "sandbox": sandbox, "python": python}
    words = [f"--{flag}={value}" for flag, value in given.items() if value is not None]
    for flag, values in (("case", case), ("tag", tag)):
        words += [f"--{flag}={each}" for each in ([values] if isinstance(values, str) else values)]
    return run_plan(plan_for(parse_options(words, flags)))


def parse_options(words: Sequence[str], flags: str | Sequence[str]) -> RunOptions:
    """Read the flags of `crewgate run`, and their `CREWGATE_` variables, or raise BadUsage."""
    parser = click.command(add_help_option=False)(run_options(lambda options: options))
    try:
        more = shlex.split(flags) if isinstance(flags, str) else flags
    except ValueError as error:
        raise BadUsage(f"Cannot split the flags `{flags}`: {error}.") from None
    try:
        with parser.make_context("crewgate", [*words, *more]) as context:
            options: RunOptions = parser.invoke(context)
    except click.ClickException as error:
        raise BadUsage(error.format_message()) from None
    if options.shard or options.write_history:
        raise BadUsage("--shard and --write-history need the command: use `crewgate run`.")
    return options


def plan_for(options: RunOptions) -> Plan:
    """Plan a run in this process's environment. On GitHub, the event chooses the default tier."""
    return make_plan(options, os.environ, event=os.environ.get("GITHUB_EVENT_NAME"))


def run_plan(plan: Plan) -> RunResult:
    """Run the plan, and write its report and views. A signal that stops it reaches the caller."""
    _refuse_running_loop()
    options = plan.options
    history = terminal_pipeline(options, plan.environ).history
    with _keeping_signal_handlers():
        report = Pipeline(history=history).run(plan)
    write_views(report, options.out)
    if options.otlp and (warning := export(report, options.out, options.otlp, plan.environ)):
        click.echo(escape_for_log(warning), err=True)
    for number, reason in STOP_REASONS.items():
        if report.problem == reason:
            signal.raise_signal(number)
    return RunResult(report, options.out.absolute())


@contextlib.contextmanager
def _keeping_signal_handlers() -> Iterator[None]:
    """Put the caller's handlers back, because asyncio leaves the default ones behind."""
    before = {number: signal.getsignal(number) for number in STOP_REASONS}
    try:
        yield
    finally:
        for number, handler in before.items():
            if handler is not None and handler != signal.getsignal(number):
                signal.signal(number, handler)


def _refuse_running_loop() -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return
    raise BadUsage(
        "crewgate cannot run inside an event loop, such as a notebook's. "
        "Use `await asyncio.to_thread(run, ...)`."
    )


def describe_run(report: Report) -> str:
    """Give the run's verdict, with any cause that belongs to no single case."""
    lines = [wording.headline(report), report.problem, wording.suite_drop_warning(report)]
    return escape_for_log("\n".join(filter(None, lines)))


def describe_case(case: CaseReport, folder: Path) -> str:
    """Give a case's verdict, what was expected and what happened, and a trial to look at."""
    score = f"{case.passed} of {case.trials} trials passed"
    lines = [f"{case.name}: {wording.verdict_label(case)}, {score}"]
    details = (*wording.findings(case), wording.case_changes(case), *case.notes)
    lines += [f"  - {detail}" for detail in details if detail]
    if case.example:
        command = shlex.join(["crewgate", "show", str(folder / case.example.trace)])
        lines.append(f"See trial {case.example.trial}: {command}")
    return escape_for_log("\n".join(lines))
