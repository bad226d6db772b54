"""The suite's `services` section."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, ValidationInfo, field_validator, model_validator

from evaluator.checks.expectation import Expectation
from evaluator.checks.state import StateCheck
from evaluator.schema import NonBlankText, SuiteSection, TextList
from evaluator.text import suggest


def _variable(name: str) -> str:
    # The message does not repeat the value, which may be a URL with a password in it.
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or name.startswith("CREWGATE_"):
        raise ValueError("give the name of a variable of yours, such as DATABASE_URL")
    return name


class PostgresSettings(SuiteSection):
    """A PostgreSQL database that is seeded once, and cloned for each trial."""

    image: NonBlankText | None = None
    """The image of a server for crewgate to start, such as `postgres:17`. Needs Docker."""
    server: Annotated[NonBlankText, AfterValidator(_variable)] | None = None
    """The variable that holds the URL of a server which already runs. The crew never gets it."""
    seed: TextList = ()
    """SQL files that make the tables and their rows, in order."""
    scheme: NonBlankText = "postgresql"
    """What the crew's URL starts with, such as `postgresql+asyncpg` for SQLAlchemy."""

    @field_validator("seed")
    @classmethod
    def _exist(cls, files: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        for file in files if info.context else ():
            if info.context and not (info.context["folder"] / file).is_file():
                raise ValueError(f"there is no file {file} beside the suite")
        return files

    @model_validator(mode="after")
    def _has_one_server(self) -> Self:
        if bool(self.image) == bool(self.server):
            raise ValueError("give an `image` to start, or the variable of a running `server`")
        return self


class ServiceSettings(SuiteSection):
    """The databases that crewgate provides to each trial."""

    postgres: dict[str, PostgresSettings] = {}
    """Databases, each under the variable in which the crew gets its URL."""

    @field_validator("postgres")
    @classmethod
    def _are_variables(cls, databases: dict[str, PostgresSettings]) -> dict[str, PostgresSettings]:
        return {_variable(name): database for name, database in databases.items()}

    def why_unreadable(self, expectation: Expectation) -> str | None:
        """Say why a `state` check cannot be read with these services, or return None if it can."""
        if not isinstance(check := expectation.check, StateCheck):
            return None
        if expectation.turn:
            return "`state` is read once, after the last turn. Take `turn` out."
        if check.postgres and check.postgres not in self.postgres:
            remedy = suggest(check.postgres, self.postgres) if self.postgres else "Add it there."
            return f"`services.postgres` has no `{check.postgres}`. {remedy}"
        return None
