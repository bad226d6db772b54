"""The `crewgate` command."""

import gc
import importlib
import keyword
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

import evaluator
from evaluator.errors import CrewgateError
from evaluator.text import escape_for_log

# Each is the command of that name in the module of that name, which is imported on demand.
COMMANDS = (
    *("init", "validate", "run", "regrade", "merge", "show", "report"),
    *("compare", "mutate", "probe", "import", "calibrate", "history", "demo", "github"),
)


class _LazyCommandGroup(click.Group):
    """Imports each command only when it is used, and turns its errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = f"{cmd_name}_" if keyword.iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{name}"), name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except CrewgateError as error:
            click.echo(escape_for_log(str(error)), err=True)
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            ctx.exit(3)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception:
            # Python would exit with 1, which says that the crew is broken.
            sys.excepthook(*sys.exc_info())
            click.echo("This is a bug in crewgate. Please report it.", err=True)
            ctx.exit(3)


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(evaluator.__version__, prog_name="crewgate")
def crewgate() -> None:
    """Does the crew still do the right thing, by the right route, often enough?

    Exit codes: 0 passed, 1 a case failed, 2 bad suite or usage, 3 could not evaluate.
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    # Collecting among our libraries' own objects finds nothing, and took 0.3 s at exit alone.
    gc.set_threshold(20_000)
    try:
        crewgate.main(args, prog_name="crewgate")
    finally:
        gc.freeze()
