"""The Docker sandbox, which starts the worker in a container with no privileges."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

from docker import APIClient
from docker.errors import DockerException
from requests import RequestException

from evaluator.sandbox import access
from evaluator.sandbox.base import LINE_LIMIT, WorkerConnection
from evaluator.sandbox.docker import images, volumes
from evaluator.sandbox.docker.container import VOLUME, DockerContainer, container, remove_abandoned
from evaluator.sandbox.docker.dockerfile import build_dockerfile
from evaluator.sandbox.docker.engine import DockerEngine, explain_errors, in_thread
from evaluator.sandbox.docker.stream import STDOUT, AttachedStream
from evaluator.sandbox.logs import LogTail, describe_exit
from evaluator.sandbox.snapshot import snapshot
from evaluator.sandbox.spec import SandboxSpec

_USER = "10001:10001"
_MB = 1024 * 1024
_KILLED = 128 + 9
# USER is for `getpass.getuser`, which fails for a number that /etc/passwd does not list.
_START = f"""
export PYTHONUSERBASE="${{PYTHONUSERBASE:-$HOME/.local}}" USER="${{USER:-crewgate}}"
export PYTHONHASHSEED=0  # A set then has the same order in a recording and its replay.
export HOME={VOLUME}/home TMPDIR={VOLUME}/tmp LANG=C.UTF-8 PATH={images.ENVIRONMENT}/bin:$PATH
python=$(command -v python || command -v python3) || {{
  echo "The image has no python on its PATH." >&2; exit 127; }}
cd home && exec "$python" -B {VOLUME}/worker {VOLUME}/project {VOLUME}/scratch
"""


@dataclass(frozen=True, kw_only=True)
class DockerSandbox:
    """Runs all the trials of a run in one container, with limits on memory and processes."""

    spec: SandboxSpec
    engine: DockerEngine
    reason: str
    name: str = "docker"

    @contextlib.asynccontextmanager
    async def open(self, say: Callable[[str], None]) -> AsyncIterator[WorkerConnection]:
        say(f"Sandbox: Docker {self.engine.version}, {self.reason}.")
        if not self.engine.enforces_limits:
            say("This engine cannot limit a container's memory and processes.")
        api, spec = self.engine.api, self.spec
        files, variables = dict(snapshot(spec.project, spec.left_out, say)), {}
        if certificates := access.certificates(spec):
            files["ca.pem"] = certificates
            variables = dict.fromkeys(access.CERTIFICATE_VARIABLES, f"{VOLUME}/ca.pem")
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(api.close)
            with explain_errors("start the sandbox"):
                image = await self._image(say)
                user = _user(image.details)
                starting = container(
                    api, image.details["Id"], user, *image.mounts(), **self._limits()
                )
                running = await stack.enter_async_context(starting)
                await running.put(files)
                worker = await stack.enter_async_context(
                    running.spawn(["sh", "-c", _START], variables)
                )
            tidying = in_thread(_tidy, api)  # Removing an old image's packages takes seconds.
            yield await stack.enter_async_context(self._connection(running, *worker))
            await tidying

    async def _image(self, say: Callable[[str], None]) -> images.CrewImage:
        api, name = self.engine.api, self.spec.settings.image
        if dockerfile := self.spec.settings.dockerfile:
            name = await build_dockerfile(api, self.spec, dockerfile, say)
        if name:
            return images.CrewImage(await images.fetch(api, name, say))
        return await images.build_image(api, self.spec, say)

    @property
    def _memory_mb(self) -> int:
        return self.spec.settings.memory_mb or self.engine.memory * 3 // 4 // _MB

    def _limits(self) -> dict[str, Any]:
        settings = self.spec.settings
        return {
            "cap_drop": ["ALL"],
            "mem_limit": self._memory_mb * _MB,
            "memswap_limit": self._memory_mb * _MB,
            "nano_cpus": int(min(settings.cpus or 0, self.engine.cpus) * 1e9),
            "pids_limit": settings.processes,
            "network_mode": None if self.spec.network and not self.spec.blocks_hosts else "none",
        }

    @contextlib.asynccontextmanager
    async def _connection(
        self, running: DockerContainer, process: str, stream: AttachedStream
    ) -> AsyncIterator[WorkerConnection]:
        """Convert the engine's framed stream to a plain one. A socket pair keeps back-pressure."""
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=near, limit=LINE_LIMIT)
        far_reader, far_writer = await asyncio.open_connection(sock=far)
        errors = LogTail()
        pumps = [
            asyncio.create_task(_pump_in(far_reader, stream)),
            asyncio.create_task(_pump_out(stream, far_writer, errors)),
        ]

        async def explain_exit() -> str:
            try:
                code = await running.exit_code(process)
            except (DockerException, RequestException):
                return "The container was stopped from outside, or the Docker Engine has gone."
            if code == _KILLED:
                return (
                    "The worker was killed, probably for lack of memory: the container may use "
                    f"{self._memory_mb:,} MB. Raise `sandbox.memory_mb`, or lower --concurrency."
                )
            return describe_exit(code, self.spec.redact(errors.text))

        try:
            yield WorkerConnection(reader=reader, writer=writer, explain_exit=explain_exit)
        finally:
            for pump in pumps:
                pump.cancel()
            writer.transport.abort()
            far_writer.transport.abort()
            await asyncio.gather(*pumps, return_exceptions=True)


def _tidy(api: APIClient) -> None:
    with contextlib.suppress(DockerException, OSError):  # The next run will try again.
        remove_abandoned(api)
        images.prune(api)
        images.remove_replaced(api)
        volumes.remove_unused(api, images.REPOSITORY)


async def _pump_in(reader: asyncio.StreamReader, stream: AttachedStream) -> None:
    while data := await reader.read(64 * 1024):
        with contextlib.suppress(OSError):  # The worker has died. Its output will say so.
            await stream.send(data)
    stream.end_input()


async def _pump_out(stream: AttachedStream, writer: asyncio.StreamWriter, errors: LogTail) -> None:
    async for channel, data in stream.frames():
        if channel == STDOUT:
            writer.write(data)
            await writer.drain()
        else:
            errors.add(data)
    writer.write_eof()


def _user(image: dict[str, Any]) -> str:
    """Choose the image's own user, who may own its packages, unless that user is root."""
    user = (image["Config"] or {}).get("User") or ""
    return _USER if user.partition(":")[0].lstrip("0") in ("", "root") else user
