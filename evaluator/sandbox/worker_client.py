"""Our end of the worker's stream: its processes and its tunnels. All that it says is untrusted."""

import asyncio
import base64
import contextlib
import itertools
import json
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from evaluator.errors import CannotEvaluate
from evaluator.plan.model import Plan
from evaluator.sandbox.base import WorkerConnection
from evaluator.worker import protocol

_START_SECONDS = 300

OnMessage = Callable[[dict[str, Any], int], None]
"""Takes a message from a process, and its size in bytes."""


class ProcessEnded(Exception):
    """The process died, or was killed, before it replied. The message says how."""

    def __init__(self, how: str, from_outside: bool = False) -> None:
        super().__init__(how)
        self.from_outside = from_outside
        """Neither it nor we ended it, so its end says nothing of the crew."""


class WorkerProcess:
    """A forked child, which answers one call at a time."""

    def __init__(self, worker: "WorkerClient", number: int, on_message: OnMessage) -> None:
        self._worker, self._number, self._on_message = worker, number, on_message
        self._replies: asyncio.Queue[dict[str, Any] | Exception] = asyncio.Queue()
        self.log = ""

    async def call(self, name: str, **arguments: Any) -> dict[str, Any]:
        self._worker.send("say", self._number, [name, arguments])
        return await self.reply()

    async def reply(self) -> dict[str, Any]:
        reply = await self._replies.get()
        if isinstance(reply, Exception):
            self._replies.put_nowait(reply)  # For any later call too.
            raise reply
        return reply

    def kill(self) -> None:
        self._worker.send("kill", self._number)

    def heard(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            self._on_message({"fault": "The trial sent a damaged message."}, len(line))
        elif isinstance(message.get("reply"), dict):
            self._replies.put_nowait(message["reply"])
        else:
            self._on_message(message, len(line))

    def ended(self, error: Exception) -> None:
        self._replies.put_nowait(error)


class TrialWorkspace:
    """One copy of the project, and the processes that run in it."""

    def __init__(self, worker: "WorkerClient", number: int) -> None:
        self._worker, self._number = worker, number

    async def spawn(
        self, plan: Plan, env: dict[str, str], on_message: OnMessage = lambda *_: None
    ) -> WorkerProcess:
        """Start a process, and wait until its copy of the project is ready."""
        process = self._worker.spawn(
            on_message,
            workspace=self._number,
            env=env,
            home=str(plan.project.home.relative_to(plan.project.root)),
            entry=plan.project.entry,
            memory_mb=plan.suite.settings.sandbox.trial_memory_mb,
        )
        try:
            await process.reply()
        except ProcessEnded as ended:
            cause = process.log.strip().rpartition("\n")[2]
            raise ProcessEnded(f"{ended}. {cause}".strip(". ")) from None
        return process


class WorkerClient:
    def __init__(self, connection: WorkerConnection) -> None:
        self._connection = connection
        self._numbers = itertools.count(1)
        self._processes: dict[int, WorkerProcess] = {}
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._targets: dict[int, tuple[str, int]] = {}
        self._sockets: dict[int, asyncio.Queue[bytes]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._death: CannotEvaluate | None = None
        self.framework = ""

    @classmethod
    @contextlib.asynccontextmanager
    async def attach(cls, connection: WorkerConnection) -> AsyncIterator["WorkerClient"]:
        """Wait until the worker has imported the framework. Raises CannotEvaluate."""
        worker = cls(connection)
        ready = worker._answer(0)
        worker._keep(worker._listen())
        try:
            if not (await asyncio.wait([ready], timeout=_START_SECONDS))[0]:
                raise CannotEvaluate(
                    f"The crew's framework took over {_START_SECONDS} s to import."
                )
            worker.framework = str(ready.result()["framework"])
            yield worker
        finally:
            for task in list(worker._tasks):
                task.cancel()

    def send(self, verb: str, number: int, body: object = None) -> None:
        if not (self._death or self._connection.writer.is_closing()):
            self._connection.writer.write(protocol.frame(verb, number, body))

    @contextlib.contextmanager
    def workspace(self) -> Iterator[TrialWorkspace]:
        number = next(self._numbers)
        try:
            yield TrialWorkspace(self, number)
        finally:
            self.send("release", number)

    def spawn(self, on_message: OnMessage, **place: Any) -> WorkerProcess:
        if self._death:
            raise self._death
        number = next(self._numbers)
        self._processes[number] = WorkerProcess(self, number, on_message)
        self.send("spawn", number, place)
        return self._processes[number]

    async def tunnel(self, host: str, port: int) -> int:
        """Make an address on our side reachable in the sandbox, at the loopback port returned."""
        if self._death:
            raise self._death
        number = next(self._numbers)
        self._targets[number] = host, port
        self.send("listen", number)
        return int(await self._answer(number))

    def _answer(self, number: int) -> asyncio.Future[Any]:
        return self._answers.setdefault(number, asyncio.get_running_loop().create_future())

    def _keep(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _listen(self) -> None:
        try:
            while (line := await self._connection.reader.readline()).endswith(b"\n"):
                # A sitecustomize or a .pth file may print before the worker takes the stream.
                if self.framework or line.startswith((b"ready ", b"broken ")):
                    self._dispatch(*protocol.parse(line))
            cause = None
        except CannotEvaluate as broken:
            cause = str(broken)
        except (ValueError, LookupError, TypeError):
            cause = "The worker sent a damaged message, and was stopped."
        except OSError:
            cause = None
        self._death = CannotEvaluate(cause or await self._connection.explain_exit())
        for process in self._processes.values():
            process.ended(self._death)
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(self._death)

    def _dispatch(self, verb: str, number: int, payload: bytes) -> None:
        match verb:
            case "say":
                self._processes[number].heard(payload)
            case "log":
                self._processes[number].log = str(json.loads(payload))
            case "exit":
                self._processes.pop(number).ended(ProcessEnded(*json.loads(payload)))
            case "open":
                self._sockets[number] = asyncio.Queue()
                self._keep(self._carry(number, *self._targets[int(payload)]))
            case "data" | "close" if number in self._sockets:
                self._sockets[number].put_nowait(
                    base64.b64decode(payload) if verb == "data" else b""
                )
            case "ready" | "port":
                self._answers.pop(number).set_result(json.loads(payload))
            case "broken":
                raise CannotEvaluate(str(json.loads(payload)))

    async def _carry(self, number: int, host: str, port: int) -> None:
        async def outward(writer: asyncio.StreamWriter, chunks: asyncio.Queue[bytes]) -> None:
            with contextlib.closing(writer):
                while chunk := await chunks.get():
                    writer.write(chunk)

        chunks = self._sockets[number]
        try:
            reader, writer = await asyncio.open_connection(host, port)
            self._keep(outward(writer, chunks))
            while chunk := await reader.read(2**16):
                self.send("data", number, base64.b64encode(chunk))
        except OSError:
            pass  # The client in the sandbox sees its connection close, as it would anywhere.
        finally:
            chunks.put_nowait(b"")
            del self._sockets[number]
            self.send("close", number)
