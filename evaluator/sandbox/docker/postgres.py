"""Runs a PostgreSQL server in a container that has no network and no published port.

Each connection is carried by its own `exec`, so the server can be reached wherever the engine is:
on another machine, or outside the container that crewgate runs in.
"""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Callable, Mapping

from docker.errors import DockerException
from requests import RequestException

from evaluator.errors import CannotEvaluate
from evaluator.sandbox.docker import images
from evaluator.sandbox.docker.container import DockerContainer, container
from evaluator.sandbox.docker.engine import EngineUnavailable, connect, explain_errors, in_thread
from evaluator.sandbox.docker.stream import STDOUT, AttachedStream
from evaluator.sandbox.logs import last_lines

_USER = "postgres"
_HOST = {"network_mode": "none", "cap_drop": ["ALL"], "shm_size": "256m"}
# Nothing here outlives the run, so nothing need reach the disk.
_START = """
for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
cd server
initdb -D data -U postgres -E UTF8 -A scram-sha-256 --no-sync --pwfile=<(echo "$PASSWORD") &&
pg_ctl start -w -D data -l log -o "-F -h 127.0.0.1 -p 5432 -k '' -N 500" || { cat log; exit 1; }
"""
# Unlike netcat, bash is in the official images, both Debian's and Alpine's.
_RELAY = """exec 3<>/dev/tcp/127.0.0.1/5432 || exit
cat <&0 >&3 & inward=$!
cat <&3 & outward=$!
wait -n
kill $inward $outward"""


@contextlib.asynccontextmanager
async def serve_postgres(
    image: str, environ: Mapping[str, str], say: Callable[[str], None]
) -> AsyncIterator[str]:
    """Start a server, and yield its superuser's URL on our loopback. Raises CannotEvaluate."""
    try:
        api = (await in_thread(connect, environ)).api
    except EngineUnavailable as why:
        raise CannotEvaluate(
            f"The service image {image} needs Docker, and {why}. Start an engine, set DOCKER_HOST, "
            "or name a running `server` in place of the `image`."
        ) from why
    password = secrets.token_hex(16)
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(api.close)
        found = await images.fetch(api, image, say)
        say(f"Starting PostgreSQL from {image}.")
        with explain_errors(f"start {image}"):
            running = await stack.enter_async_context(container(api, found["Id"], "0:0", **_HOST))
            log = await running.run(["mkdir", "-m", "1777", "server"], {})
            if log is None:
                log = await running.run(["bash", "-c", _START], {"PASSWORD": password}, _USER)
        if log is not None:
            raise CannotEvaluate(
                f"PostgreSQL did not start in {image}. The image needs bash, initdb, pg_ctl and "
                f"a user called {_USER}.\n\n{last_lines(log)}"
            )
        port = await stack.enter_async_context(_listening(running))
        yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres?sslmode=disable"


@contextlib.asynccontextmanager
async def _listening(running: DockerContainer) -> AsyncIterator[int]:
    relays: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(_relay(running, reader, writer))
        relays.add(relay)
        relay.add_done_callback(relays.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for relay in relays:
            relay.cancel()
        await asyncio.gather(*relays, return_exceptions=True)


async def _relay(
    running: DockerContainer, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Carry one connection to the server. On any error it closes, which the client reports."""
    with (
        contextlib.closing(writer),
        contextlib.suppress(OSError, DockerException, RequestException),
    ):
        async with running.spawn(["bash", "-c", _RELAY], {}, _USER) as (_, stream):
            inward = asyncio.create_task(_send(reader, stream))
            try:
                async for channel, data in stream.frames():
                    if channel == STDOUT:
                        writer.write(data)
                        await writer.drain()
            finally:
                inward.cancel()
                await asyncio.gather(inward, return_exceptions=True)


async def _send(reader: asyncio.StreamReader, stream: AttachedStream) -> None:
    try:
        while data := await reader.read(64 * 1024):
            await stream.send(data)
    finally:
        stream.end_input()
