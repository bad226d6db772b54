"""Reading one database over a connection of our own, which sees only what was committed."""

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
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".")


@dataclass(frozen=True, kw_only=True)
class TrialDatabase:
    """One trial's."""

    name: str
    conninfo: str = field(repr=False)

    async def query(self, query: str, parameters: dict[str, Any], seconds: float) -> dict[str, Any]:
        # Sent as text, each value takes the type that the query has a use for.
        values = [None if value is None else as_text(value) for value in parameters.values()]
        async with self._reading(seconds) as connection:
            statement = number_parameters(query, list(parameters))
            return query_result(*await _fetch(connection, statement, values, MAX_QUERY_ROWS))

    async def dump(self, seconds: float) -> dict[str, Any]:
        found = DatabaseDump()
        async with self._reading(seconds) as connection:
            # A policy that would hide rows from us then raises.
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
    """A cursor on the server takes only one SELECT, and sends no more rows than we ask for."""
    async with AsyncRawServerCursor(connection, "reading") as cursor:
        await cursor.execute(statement.encode(), values)
        rows = await cursor.fetchmany(most + 1)
        return [column.name for column in cursor.description or ()], rows
