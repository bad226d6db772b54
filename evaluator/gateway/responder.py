"""Sending a reply to the client that waits for it, whole or piece by piece."""

import contextlib
from dataclasses import replace

from aiohttp import web

from evaluator.gateway.messages import Reply
from evaluator.gateway.relay import Answer

_FAILED_DEPENDENCY = 424
"""The status of a call that we have given up. No provider's client retries it."""


class Responder:
    """One request's."""

    def __init__(self, request: web.Request) -> None:
        self._request = request
        self._stream: web.StreamResponse | None = None
        self._sent = 0

    async def forward(self, piece: Reply) -> None:
        if self._stream is None:
            self._stream = web.StreamResponse(headers=piece.headers)
        self._sent += len(piece.body)
        with contextlib.suppress(ConnectionResetError):  # That is no failure of the provider's.
            await self._stream.prepare(self._request)
            await self._stream.write(piece.body)

    async def finish(self, answer: Answer) -> web.StreamResponse:
        if self._stream is None:
            reply = _for_the_client(answer)
            return web.Response(status=reply.status, body=reply.body, headers=reply.headers)
        if answer.reply:
            await self.forward(replace(answer.reply, body=answer.reply.body[self._sent :]))
        elif self._request.transport:  # A stream that broke off must not look complete.
            self._request.transport.close()
        return self._stream


def _for_the_client(answer: Answer) -> Reply:
    reply, trouble = answer.reply, answer.trouble
    # A client may mend a refusal or a 404 itself, by dropping a parameter or changing its API.
    if reply and (not trouble or trouble.kind == "refused" or 400 <= reply.status <= 405):
        return reply
    # The provider's words stay out: a framework may retry any error that mentions a rate limit.
    return Reply.refusing(_FAILED_DEPENDENCY, "The provider gave no answer. The report says why.")
