"""The role and databases that a run creates on a PostgreSQL server, and removes afterwards.

The run has a role of its own, which owns the template and its clones. The seed and the crew use
that role, so they never get the administrator's login or its rights to other databases.
"""

import asyncio
import contextlib
import itertools
import re
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
from psycopg import AsyncConnection, sql
from psycopg.conninfo import make_conninfo

from evaluator.errors import CannotEvaluate
from evaluator.state.postgres.database import TrialDatabase, cause, connect

_LIFETIME = timedelta(hours=24)
_CLEAN_UP_SECONDS = 60
_OLDEST_VERSION = 13  # For `DROP DATABASE ... WITH (FORCE)`.
_CREATE_ROLE = "CREATE ROLE {} LOGIN {} PASSWORD {} VALID UNTIL {} ROLE CURRENT_USER"
_DROP = "DROP DATABASE IF EXISTS {} WITH (FORCE)"
_OWNED = "SELECT datname FROM pg_database WHERE pg_get_userbyid(datdba) = %s"
_EXPIRED = """SELECT rolname FROM pg_roles
WHERE rolname ~ '^crewgate_[0-9a-f]{12}$' AND rolvaliduntil < now()"""
_PSQL_GUARD = re.compile(r"^\\(un)?restrict \w+$", re.MULTILINE)  # pg_dump writes these.
_PSQL_ONLY = re.compile(r"^COPY .* FROM stdin;$|^ALTER .* OWNER TO ", re.MULTILINE)


class TemplateDatabase:
    """A database that is seeded once for the run, and cloned for each trial."""

    def __init__(self, server: str, variable: str) -> None:
        self._server, self._variable = server, variable
        self.role, self.password = f"crewgate_{secrets.token_hex(6)}", secrets.token_hex(16)
        self._numbers = itertools.count(1)
        self._reached = False

    async def create(self, *, superuser: bool) -> tuple[str, int]:
        """Make the role and its empty database. Returns the host and port that answered."""
        role = sql.SQL(_CREATE_ROLE).format(
            sql.Identifier(self.role),
            sql.SQL("SUPERUSER" if superuser else "NOSUPERUSER"),
            self.password,
            (datetime.now(UTC) + _LIFETIME).isoformat(),
        )
        with self._explained("be used"):
            async with connect(self._server) as admin:
                if admin.info.server_version // 10_000 < _OLDEST_VERSION:
                    raise psycopg.NotSupportedError(f"it is older than version {_OLDEST_VERSION}")
                self._reached = True
                await admin.execute(role)
                await _execute(admin, "CREATE DATABASE {0} OWNER {0}", self.role)
                return admin.info.host, admin.info.port

    async def seed(self, file: str, script: str) -> None:
        """Run one SQL file. It gets its own session, because a dump changes session settings."""
        script = _PSQL_GUARD.sub("", script)
        try:
            async with connect(self._conninfo(self.role)) as connection:
                await connection.execute(script.encode())
                if connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                    raise CannotEvaluate(f"The seed {file} has a BEGIN with no COMMIT. Add one.")
        except psycopg.Error as error:
            position = error.diag.statement_position
            line = f":{len(script[: int(position)].splitlines())}" if position else ""
            remedy = " Dump it with `pg_dump --inserts --no-owner --no-privileges`."
            raise CannotEvaluate(
                f"The seed {file}{line} failed: {cause(error)}."
                + (remedy if _PSQL_ONLY.search(script) else "")
            ) from None

    @contextlib.asynccontextmanager
    async def clone(self) -> AsyncIterator[TrialDatabase]:
        """Create a copy of the template for one trial, and drop it when the block ends."""
        name = f"{self.role}_{next(self._numbers)}"
        with self._explained("make a trial's database"):
            async with connect(self._server) as admin:
                await _execute(admin, "CREATE DATABASE {0} TEMPLATE {1} OWNER {1}", name, self.role)
        yield TrialDatabase(name=name, conninfo=self._conninfo(name))
        # If this fails, or a cancelled trial skips it, `remove` drops the database later.
        with contextlib.suppress(psycopg.Error):
            async with connect(self._server) as admin:
                await _execute(admin, _DROP, name)

    async def remove(self, say: Callable[[str], None]) -> None:
        """Drop this run's role and databases, and the expired ones that killed runs left."""
        if not self._reached:
            return
        try:
            async with asyncio.timeout(_CLEAN_UP_SECONDS), connect(self._server) as admin:
                await _remove(admin, self.role)
                for (role,) in await (await admin.execute(_EXPIRED)).fetchall():
                    with contextlib.suppress(psycopg.Error):  # It may be another user's.
                        await _remove(admin, role)
        except (psycopg.Error, TimeoutError) as error:
            why = cause(error) if isinstance(error, psycopg.Error) else "it took too long"
            say(f"Could not remove the role {self.role} and its databases: {why}.")

    def _conninfo(self, database: str) -> str:
        return make_conninfo(self._server, dbname=database, user=self.role, password=self.password)

    @contextlib.contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            refused = isinstance(error, psycopg.errors.InsufficientPrivilege)
            raise CannotEvaluate(
                f"The server for {self._variable} could not {doing}: {cause(error)}."
                + (" Give its user CREATEDB and CREATEROLE." if refused else "")
            ) from None


async def _remove(admin: AsyncConnection[Any], role: str) -> None:
    for (database,) in await (await admin.execute(_OWNED, [role])).fetchall():
        await _execute(admin, _DROP, database)
    if await (await admin.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [role])).fetchone():
        await _execute(admin, "DROP ROLE {}", role)  # `IF EXISTS` would need CREATEROLE.


async def _execute(admin: AsyncConnection[Any], statement: str, *names: str) -> None:
    await admin.execute(sql.SQL(statement).format(*map(sql.Identifier, names)))
