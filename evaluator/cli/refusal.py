"""Keeps a shard's earlier report from being merged when its new run is refused."""

from pathlib import Path
from typing import Any

import click

from evaluator.errors import CrewgateError
from evaluator.report.store import retire_shard_report


class CommandThatRetiresShardReports(click.Command):
    """A command that sets aside the shard's report in `--out` if it fails before replacing it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except (click.UsageError, CrewgateError):
            lenient = click.Context(self, resilient_parsing=True, ignore_unknown_options=True)
            super().parse_args(lenient, args)
            _retire(lenient.params)
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrewgateError:
            _retire(ctx.params)
            raise


def _retire(flags: dict[str, Any]) -> None:
    replaces_nothing = any(flags.get(name) is True for name in ("dry_run", "rehearse"))
    if isinstance(out := flags.get("out"), Path) and not replaces_nothing:
        retire_shard_report(out)
