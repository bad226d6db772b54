"""Reads one database over a separate connection, which sees only what the crew committed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import AsyncConnection, AsyncRawServerCursor, sql

from evaluator.checks.state.parameters import number_parameters
from evaluator.worker.readings.common import CannotReadState, as_text
from evaluator.worker.readings.rows import MAX_QUERY_ROWS, DatabaseDump, Rows, query_result

_CONNECT_SECONDS = 30
_TABLES = """
SELECT nspname, relname, ARRAY(
    SELECT attname::text FROM pg_index JOIN pg_attribute
    ON attrelid = indrelid AND attnum = ANY(indkey)
    WHERE indrelid = t.oid AND indisprimary ORDER BY attnum)
FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'
ORDER BY 1, 2"""


@contextlib.asynccontextmanager
async def connect(conninfo: str) -> AsyncIterator[AsyncConnection[Any]]:
    connection = await AsyncConnection.connect(
        conninfo, autocommit=True, connect_timeout=_CONNECT_SECONDS, client_encoding="utf8"
    )
    try:
        yield connection
    finally:
        await connection.close()


def cause(error: psycopg.Error) -> str:
    """Return the first line of a database error, for use inside a sentence."""
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")


@dataclass(frozen=True, kw_only=True)
class TrialDatabase:
    """The PostgreSQL database of one trial, which is a clone of the seeded template."""

    name: str
    conninfo: str = field(repr=False)

    async def query(self, query: str, parameters: dict[str, Any], seconds: float) -> dict[str, Any]:
        """Run one SELECT, and return its columns and rows."""
        # Values are sent as text, so that the server infers each type from the query.
        values = [None if value is None else as_text(value) for value in parameters.values()]
        async with self._reading(seconds) as connection:
            statement = number_parameters(query, list(parameters))
            return query_result(*await _fetch(connection, statement, values, MAX_QUERY_ROWS))

    async def dump(self, seconds: float) -> dict[str, Any]:
        """Return every row of every table, for an `unchanged` check."""
        found = DatabaseDump()
        async with self._reading(seconds) as connection:
            # With this setting, a row security policy raises an error and cannot hide rows.
            await connection.execute("SET LOCAL row_security = off")
            for schema, table, key in await (await connection.execute(_TABLES)).fetchall():
                everything = sql.SQL("SELECT * FROM {}").format(sql.Identifier(schema, table))
                columns, rows = await _fetch(connection, everything.as_string(), [], found.room)
                found.add(table if schema == "public" else f"{schema}.{table}", columns, key, rows)
        return {"tables": found.tables}

    @contextlib.asynccontextmanager
    async def _reading(self, seconds: float) -> AsyncIterator[AsyncConnection[Any]]:
        try:
            async with connect(self.conninfo) as connection, asyncio.timeout(seconds):
                await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                yield connection
        except TimeoutError:
            raise CannotReadState(f"it took over {seconds:g} s") from None
        except psycopg.Error as error:
            raise CannotReadState(cause(error)) from None


async def _fetch(
    connection: AsyncConnection[Any], statement: str, values: list[str | None], most: int
) -> tuple[list[str], Rows]:
    """Use a server-side cursor, which accepts only one SELECT and limits the rows sent."""
    async with AsyncRawServerCursor(connection, "reading") as cursor:
        await cursor.execute(statement.encode(), values)
        rows = await cursor.fetchmany(most + 1)
        return [column.name for column in cursor.description or ()], rows
