"""The host's end of the worker's protocol, which starts processes and tunnels in the sandbox.

The user's code runs beside the worker, so everything that the worker sends is untrusted.
"""

import asyncio
import contextlib
import dataclasses
import functools
import itertools
import json
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from evaluator.errors import CannotEvaluate
from evaluator.sandbox.base import WorkerConnection
from evaluator.sandbox.tunnels import CarriedSocket, StreamPair
from evaluator.worker import protocol

_START_SECONDS = 300

ImportAdvisor = Callable[[str], str]
"""Returns a remedy, given the error that importing the framework raised."""

OnMessage = Callable[[dict[str, Any], int], None]
"""Takes a message from a process, and its size in bytes."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProcessSettings:
    """Says where a process starts in its copy of the project, what it runs and its memory limit."""

    home: str
    entry: str
    memory_mb: int | None
    preloads: bool
    """Whether it may be kept waiting while the worker imports libraries for later trials."""


class ProcessEnded(Exception):
    """The process died, or was killed, before it replied. The message says how."""

    def __init__(self, how: str, from_outside: bool = False) -> None:
        super().__init__(how)
        self.from_outside = from_outside
        """Whether something else on the machine killed it, which says nothing about the crew."""


class WorkerProcess:
    """A process that the worker has forked in the sandbox. It answers one call at a time."""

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

    def receive(self, line: bytes) -> None:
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
    """One trial's copy of the project in the sandbox, in which processes can be started."""

    def __init__(self, worker: "WorkerClient", number: int) -> None:
        self._worker, self._number = worker, number

    async def spawn(
        self,
        settings: ProcessSettings,
        env: dict[str, str],
        on_message: OnMessage = lambda *_: None,
    ) -> WorkerProcess:
        """Start a process, and wait until its copy of the project is ready."""
        process = self._worker.spawn(
            on_message,
            workspace=self._number,
            env=env,
            **dataclasses.asdict(settings),
        )
        try:
            await process.reply()
        except ProcessEnded as ended:
            cause = process.log.strip().rpartition("\n")[2]
            raise ProcessEnded(f"{ended}. {cause}".strip(". ")) from None
        return process


class WorkerClient:
    """Sends commands to the worker in the sandbox, and routes its messages to their processes."""

    def __init__(self, connection: WorkerConnection, advise: ImportAdvisor) -> None:
        self._connection, self._advise = connection, advise
        self._numbers = itertools.count(1)
        self._processes: dict[int, WorkerProcess] = {}
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._targets: dict[int, Callable[[], Awaitable[StreamPair]]] = {}
        self._sockets: dict[int, CarriedSocket] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._exit_error: CannotEvaluate | None = None
        self.framework = ""
        self.tunnel_ports: list[int] = []
        """The sandbox's ports that lead to crewgate's own servers, for the whole run."""

    @classmethod
    @contextlib.asynccontextmanager
    async def attach(
        cls, connection: WorkerConnection, advise: ImportAdvisor = lambda _: ""
    ) -> AsyncIterator["WorkerClient"]:
        """Wait until the worker has imported the framework. Raises CannotEvaluate."""
        worker = cls(connection, advise)
        ready = worker._answer(0)
        worker._start_task(worker._listen())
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
        if not (self._exit_error or self._connection.writer.is_closing()):
            self._connection.writer.write(protocol.frame(verb, number, body))

    @contextlib.contextmanager
    def workspace(self) -> Iterator[TrialWorkspace]:
        number = next(self._numbers)
        try:
            yield TrialWorkspace(self, number)
        finally:
            self.send("release", number)

    def spawn(self, on_message: OnMessage, **settings: Any) -> WorkerProcess:
        if self._exit_error:
            raise self._exit_error
        number = next(self._numbers)
        self._processes[number] = WorkerProcess(self, number, on_message)
        self.send("spawn", number, settings)
        return self._processes[number]

    async def tunnel(self, host: str, port: int, *, at: int = 0) -> int:
        """Make an address on our side reachable in the sandbox, at the loopback port returned.

        With `at`, the tunnel has that port, and belongs to one of the user's services.
        """
        number = next(self._numbers)
        self._targets[number] = functools.partial(asyncio.open_connection, host, port)
        opened = int(await self._ask("listen", number, at))
        if not at:
            self.tunnel_ports.append(opened)
        return opened

    @contextlib.asynccontextmanager
    async def accepting(self, on_socket: Callable[[socket.socket], object]) -> AsyncIterator[int]:
        """Yield a loopback port in the sandbox, and pass each connection to it to `on_socket`."""

        async def hand_over() -> StreamPair:
            ours, theirs = socket.socketpair()
            theirs.setblocking(False)
            if number in self._targets:
                on_socket(theirs)
            else:
                theirs.close()
            return await asyncio.open_connection(sock=ours)

        number = next(self._numbers)
        self._targets[number] = hand_over
        try:
            yield int(await self._ask("listen", number, 0))
        finally:
            del self._targets[number]
            self.send("unlisten", number)

    @contextlib.asynccontextmanager
    async def reverse_tunnel(self, host: str, port: int) -> AsyncIterator[int]:
        """Make an address in the sandbox reachable on our side, at the loopback port yielded."""

        def connect(*streams: Any) -> None:
            async def opened() -> Any:
                return streams

            number = -next(self._numbers)  # The worker gives its own sockets positive numbers.
            self.send("connect", number, (host, port))
            self._carry(number, opened)

        with contextlib.closing(await asyncio.start_server(connect, "127.0.0.1", 0)) as server:
            yield server.sockets[0].getsockname()[1]

    async def install_authority(self, certificate: str) -> tuple[str, str]:
        """Have the worker write a CA bundle that includes this certificate.

        Returns the bundle's path in the sandbox, and the certificates that the sandbox trusts.
        """
        bundle, usual = await self._ask("trust", next(self._numbers), certificate)
        return str(bundle), str(usual)

    async def _ask(self, verb: str, number: int, body: object) -> Any:
        if self._exit_error:
            raise self._exit_error
        self.send(verb, number, body)
        return await self._answer(number)

    def _answer(self, number: int) -> asyncio.Future[Any]:
        return self._answers.setdefault(number, asyncio.get_running_loop().create_future())

    def _start_task(self, work: Any) -> None:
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
        self._exit_error = CannotEvaluate(cause or await self._connection.explain_exit())
        for process in self._processes.values():
            process.ended(self._exit_error)
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(self._exit_error)

    def _dispatch(self, verb: str, number: int, payload: bytes) -> None:
        match verb:
            case "say":
                self._processes[number].receive(payload)
            case "log":
                self._processes[number].log = str(json.loads(payload))
            case "exit":
                self._processes.pop(number).ended(ProcessEnded(*json.loads(payload)))
            case "open" if connect := self._targets.get(int(payload)):
                self._carry(number, connect)
            case "open":
                self.send("close", number)
            case "data" | "ack" | "close" if number in self._sockets:
                self._sockets[number].receive(verb, payload)
            case "ready" | "answer" if not (answer := self._answers.pop(number)).cancelled():
                answer.set_result(json.loads(payload))
            case "broken":
                raise CannotEvaluate(self._describe_breakage(json.loads(payload)))

    def _describe_breakage(self, cause: Any) -> str:
        if not isinstance(cause, dict):
            return str(cause)
        error = str(cause["error"]).rstrip(".")
        return (
            "The project is broken with the dependencies that it declares: importing its framework "
            f"raised {error}. {self._advise(error)}\n\n{cause['traceback']}"
        )

    def _carry(self, number: int, connect: Callable[[], Awaitable[StreamPair]]) -> None:
        async def carry() -> None:
            try:
                await carried.carry(connect())
            finally:
                del self._sockets[number]

        carried = CarriedSocket(lambda verb, body: self.send(verb, number, body))
        self._sockets[number] = carried
        self._start_task(carry())
