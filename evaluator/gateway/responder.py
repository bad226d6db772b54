"""Accepts HTTP requests from trials, and sends each its reply, whole or as a stream."""

import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from aiohttp import web

from evaluator.gateway.messages import ProviderReply
from evaluator.gateway.outcome import CallOutcome, StreamForwarder

LARGEST_MODEL_REQUEST = 64 * 2**20
_FAILED_DEPENDENCY = 424
"""The status sent for a call that the gateway has given up. No provider's client retries it."""


CallHandler = Callable[[web.BaseRequest, StreamForwarder], Awaitable[CallOutcome]]


async def respond(request: web.BaseRequest, answer: CallHandler) -> web.StreamResponse:
    """Get the outcome of a model call from `answer`, and send it to the client."""
    responder = _Responder(request)
    return await responder.finish(await answer(request, responder.forward))


@contextlib.asynccontextmanager
async def listening(answer: CallHandler) -> AsyncIterator[int]:
    """Serve on a free loopback port until the block ends, and yield that port."""

    async def handle(request: web.Request) -> web.StreamResponse:
        return await respond(request, answer)

    app = web.Application(client_max_size=LARGEST_MODEL_REQUEST)
    app.router.add_route("*", "/{path:.*}", handle)
    # When a trial is killed its connections close, which must cancel its calls to the provider.
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener, backlog=1024).start()
        yield listener.getsockname()[1]
    finally:
        await runner.cleanup()


class _Responder:
    """Writes the reply to one request, continuing a stream if one has been started."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self._stream: web.StreamResponse | None = None
        self._sent = 0

    async def forward(self, piece: ProviderReply) -> None:
        if self._stream is None:
            self._stream = web.StreamResponse(headers=piece.headers)
        self._sent += len(piece.body)
        with contextlib.suppress(ConnectionResetError):  # The client left; the provider is fine.
            await self._stream.prepare(self._request)
            await self._stream.write(piece.body)

    async def finish(self, answer: CallOutcome) -> web.StreamResponse:
        if self._stream is None:
            reply = _for_the_client(answer)
            return web.Response(status=reply.status, body=reply.body, headers=reply.headers)
        if answer.reply:
            await self.forward(replace(answer.reply, body=answer.reply.body[self._sent :]))
        elif self._request.transport:  # A stream that broke off must not look complete.
            self._request.transport.close()
        return self._stream


def _for_the_client(answer: CallOutcome) -> ProviderReply:
    reply, failure = answer.reply, answer.failure
    # A client may recover from a refusal or a 404, by dropping a parameter or using another API.
    if reply and (not failure or failure.kind == "refused" or 400 <= reply.status <= 405):
        return reply
    # The provider's message is left out, as a framework may retry any that mentions a rate limit.
    return ProviderReply.refusing(
        _FAILED_DEPENDENCY, "The provider gave no answer. The report says why."
    )
