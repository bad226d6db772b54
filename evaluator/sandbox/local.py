"""The local sandbox, which runs the worker as an ordinary process on this machine."""

import asyncio
import contextlib
import os
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.sandbox import access
from evaluator.sandbox.base import LINE_LIMIT, WorkerConnection
from evaluator.sandbox.environments import environment
from evaluator.sandbox.logs import LogTail, describe_exit
from evaluator.sandbox.snapshot import snapshot, write_folder
from evaluator.sandbox.spec import SandboxSpec
from evaluator.text import listing

_GRACE_SECONDS = 2


@dataclass(frozen=True, kw_only=True)
class LocalSandbox:
    """Runs trials on this machine, in a copy of the project. It is not a security boundary."""

    spec: SandboxSpec
    reason: str
    """Why this sandbox was chosen, as the end of a sentence for the user."""
    python: Path | None = None
    name: str = "local"

    @contextlib.asynccontextmanager
    async def open(self, say: Callable[[str], None]) -> AsyncIterator[WorkerConnection]:
        say(f"Sandbox: local, {self.reason}. The crew can read whatever you can.")
        if self.spec.blocks_hosts:
            say("Only Docker enforces `block`. Here a child process could still reach the host.")
        if self.spec.settings.system_packages:
            say(f"Only Docker installs {listing(self.spec.settings.system_packages)} for you.")
        files = snapshot(self.spec.project, self.spec.left_out, say)
        async with contextlib.AsyncExitStack() as stack:
            python = self.python or await stack.enter_async_context(environment(self.spec, say))
            scratch = tempfile.TemporaryDirectory(prefix="crewgate-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch)).resolve()
            write_folder(files, folder)
            yield await stack.enter_async_context(self._worker(python, folder))

    @contextlib.asynccontextmanager
    async def _worker(self, python: Path, folder: Path) -> AsyncIterator[WorkerConnection]:
        try:
            process = await asyncio.create_subprocess_exec(
                python,
                "-B",
                *(folder / name for name in ("worker", "project", "scratch")),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=folder / "home",
                env=self._variables(python, folder),
                limit=LINE_LIMIT,
                start_new_session=True,  # Ctrl-C is ours to handle, so that results are saved.
            )
        except OSError as error:
            raise CannotEvaluate(f"Cannot start {python}: {error.strerror}.") from error
        assert process.stdin is not None
        assert process.stdout is not None
        assert process.stderr is not None
        errors = LogTail()
        draining = asyncio.create_task(errors.drain(process.stderr))

        async def explain_exit() -> str:
            await asyncio.wait([draining], timeout=_GRACE_SECONDS)
            return describe_exit(await _exit_code(process), self.spec.redact(errors.text))

        try:
            yield WorkerConnection(
                reader=process.stdout, writer=process.stdin, explain_exit=explain_exit
            )
        finally:
            await _stop(process)
            draining.cancel()

    def _variables(self, python: Path, folder: Path) -> dict[str, str]:
        environ, trust = self.spec.environ, {}
        if certificates := access.certificates(self.spec):
            (folder / "ca.pem").write_bytes(certificates)
            trust = dict.fromkeys(access.CERTIFICATE_VARIABLES, str(folder / "ca.pem"))
        return trust | {
            "PATH": os.pathsep.join([str(python.parent), environ.get("PATH", os.defpath)]),
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",  # A set then has the same order in a recording and its replay.
        }


async def _exit_code(process: asyncio.subprocess.Process) -> int | None:
    # `wait` can also wait for pipes that a stray child may hold open.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _GRACE_SECONDS)
    return process.returncode


async def _stop(process: asyncio.subprocess.Process) -> None:
    """Let the worker end its trials, then kill whatever is left of its group."""
    assert process.stdin is not None
    assert process.stdout is not None
    process.stdin.close()
    try:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await _exit_code(process)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    await _exit_code(process)
