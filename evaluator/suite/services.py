"""The suite's `services` section."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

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


class AppSettings(SuiteSection):
    """A web app of yours, which is started in the sandbox for each trial."""

    command: NonBlankText
    """A line for `sh` that serves the app on 127.0.0.1 at `$PORT`, and stays in the foreground."""
    ready: NonBlankText | None = None
    """A path that answers 2xx once the app is ready. By default, `/` with any status under 500."""
    timeout_seconds: float = Field(60, gt=0, le=3600)
    """Seconds that the app may take to get ready."""

    @field_validator("ready")
    @classmethod
    def _is_a_path(cls, ready: str | None) -> str | None:
        if ready and not ready.startswith("/"):
            raise ValueError(
                "give only the path, such as /health, since each trial has its own port"
            )
        return ready


class ServiceSettings(SuiteSection):
    """The databases and apps that crewgate provides to each trial."""

    postgres: dict[str, PostgresSettings] = {}
    """Databases, each under the variable in which the crew gets its URL."""
    apps: dict[str, AppSettings] = {}
    """Your own web apps, each under the variable in which the crew and the checks get its URL."""

    @field_validator("postgres", "apps")
    @classmethod
    def _are_variables(cls, services: dict[str, SuiteSection]) -> dict[str, SuiteSection]:
        return {_variable(name): service for name, service in services.items()}

    @model_validator(mode="after")
    def _have_their_own_variables(self) -> Self:
        if taken := self.apps.keys() & {"PORT", *self.postgres}:
            raise ValueError(f"{min(taken)} is taken: give that app a name such as SHOP_URL")
        return self

    def why_unreadable(self, expectation: Expectation) -> str | None:
        """Say why a `state` check cannot be read with these services, or return None if it can."""
        if not isinstance(check := expectation.check, StateCheck):
            return None
        if expectation.turn:
            return "`state` is read once, after the last turn. Take `turn` out."
        if check.postgres and check.postgres not in self.postgres:
            remedy = suggest(check.postgres, self.postgres) if self.postgres else "Add it there."
            return f"`services.postgres` has no `{check.postgres}`. {remedy}"
        if check.page and (app := check.url_variable) and app not in self.apps:
            remedy = suggest(app, self.apps) if self.apps else "Add it there."
            return f"`services.apps` has no `{app}`. {remedy}"
        return None
