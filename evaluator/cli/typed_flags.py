"""Which flags were typed, for a command that would otherwise ignore some in silence."""

from collections.abc import Iterable

import click
from click.core import ParameterSource


def first_given(names: Iterable[str]) -> str | None:
    """As a flag. A `CREWGATE_` variable does not count, since it is set for every command."""
    source = click.get_current_context().get_parameter_source
    typed = (name for name in names if source(name) is ParameterSource.COMMANDLINE)
    return next((f"--{name.replace('_', '-')}" for name in typed), None)
