"""Starts containers that are removed when crewgate exits, even if it is killed.

A container's main process only waits for the end of its standard input, which crewgate holds open,
and the engine removes the container when that process exits. All work is done with `exec`, whose
variables are stored neither in the container's configuration nor in an image saved from it.
"""

import asyncio
import contextlib
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from docker import APIClient
from docker.errors import DockerException
from docker.types import LogConfig, Mount
from requests import RequestException

from evaluator.sandbox.docker.engine import LABEL, in_thread
from evaluator.sandbox.docker.stream import AttachedStream
from evaluator.sandbox.logs import LogTail
from evaluator.sandbox.snapshot import FileSet, write_archive

VOLUME = "/crewgate"
"""The mount point of an anonymous volume, which is faster than the image and not saved with it."""

_REMOVAL_SECONDS = 4  # GitHub kills a cancelled job after about seven.
_ABANDONED_SECONDS = 3600
# A command waits for our newline before it starts, because the SDK's HTTP client would lose any
# output that arrived together with the response's headers.
_WAIT_FOR_NEWLINE = ("sh", "-c", 'read -r cue && exec "$@"', "sh")


@dataclass(frozen=True, kw_only=True)
class DockerContainer:
    """A running container, into which files can be copied and in which commands can be run."""

    api: APIClient
    name: str

    async def put(self, files: FileSet) -> None:
        """Copy files into the container's volume."""

        def upload() -> None:
            with tempfile.TemporaryFile() as archive:
                write_archive(files, archive)
                self.api.put_archive(self.name, VOLUME, archive)

        await in_thread(upload)

    @contextlib.asynccontextmanager
    async def spawn(
        self, command: Sequence[str], variables: Mapping[str, str], user: str = ""
    ) -> AsyncIterator[tuple[str, AttachedStream]]:
        """Start a process, and yield its id and its standard streams."""
        created = await in_thread(
            self.api.exec_create,
            self.name,
            [*_WAIT_FOR_NEWLINE, *command],
            stdin=True,
            environment=dict(variables),
            workdir=VOLUME,
            user=user,
        )
        hijacked = await in_thread(lambda: self.api.exec_start(created["Id"], socket=True))
        with contextlib.closing(AttachedStream(hijacked)) as stream:
            await stream.send(b"\n")
            yield created["Id"], stream

    async def run(
        self, command: Sequence[str], variables: Mapping[str, str], user: str = ""
    ) -> str | None:
        """Run a command to its end, and return its log if it fails."""
        log = LogTail()
        async with self.spawn(command, variables, user) as (process, stream):
            stream.end_input()
            async for _, data in stream.frames():
                log.add(data)
        return None if await self.exit_code(process) == 0 else log.text

    async def exit_code(self, process: str) -> int | None:
        """Return the exit code of a process, or None if it is still running after two seconds."""
        for _ in range(40):  # The stream can end a moment before the engine notes the exit.
            state = await in_thread(self.api.exec_inspect, process)
            if not state["Running"] and state["ExitCode"] is not None:
                return int(state["ExitCode"])
            await asyncio.sleep(0.05)
        return None


@contextlib.asynccontextmanager
async def container(
    api: APIClient, image: str, user: str, *mounts: Mount, **host: Any
) -> AsyncIterator[DockerContainer]:
    """Start a container from the image, and remove it when the block ends."""
    name = f"crewgate-{uuid.uuid4().hex[:12]}"
    starting = in_thread(
        _start, api, name, image, user, {**host, "mounts": [Mount(VOLUME, None), *mounts]}
    )
    try:
        with contextlib.closing(AttachedStream(await asyncio.shield(starting))):
            yield DockerContainer(api=api, name=name)
    finally:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REMOVAL_SECONDS):
                await asyncio.gather(starting, return_exceptions=True)
                await in_thread(_remove, api, name)


def _start(api: APIClient, name: str, image: str, user: str, host: Mapping[str, Any]) -> Any:
    config = api.create_host_config(
        auto_remove=True,
        init=True,
        log_config=LogConfig(type="none"),
        security_opt=["no-new-privileges"],
        **host,
    )
    api.create_container(
        image,
        name=name,
        entrypoint=["cat"],
        user=user,
        stdin_open=True,  # Without `detach`, the SDK also asks for it to close when we leave.
        labels={LABEL: "sandbox"},
        healthcheck={"test": ["NONE"]},
        host_config=config,
        use_config_proxy=False,
    )
    attached_stdin = api.attach_socket(name, params={"stdin": 1, "stdout": 1, "stream": 1})
    api.start(name)
    return attached_stdin


def _remove(api: APIClient, name: str) -> None:
    try:
        api.remove_container(name, force=True, v=True)
    except (DockerException, RequestException):
        with contextlib.suppress(DockerException, RequestException):
            api.wait(name, condition="removed")  # The engine is already removing it.


def remove_abandoned(api: APIClient) -> None:
    """Remove containers that a killed run had created but not yet started."""
    for found in api.containers(
        all=True, filters={"label": f"{LABEL}=sandbox", "status": "created"}
    ):
        is_ours = any(name.startswith("/crewgate-") for name in found["Names"] or ())
        if is_ours and found["Created"] < time.time() - _ABANDONED_SECONDS:
            _remove(api, found["Id"])
