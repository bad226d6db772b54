"""Reads requests from a trial and writes replies to it, a piece at a time."""

import time
from collections.abc import AsyncIterator, Iterable

from aiohttp import ClientResponse, web
from yarl import URL

from evaluator.gateway.messages import Headers
from evaluator.gateway.proxy.exchange import ServiceExchange, ServiceRequest
from evaluator.worker.protocol import SPAN_HEADER, UNREACHABLE_HEADER

_HOP_BY_HOP = {
    *("connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade", "te"),
    *("expect", "http2-settings", SPAN_HEADER, UNREACHABLE_HEADER),
}
_EVENT_STREAMS = ("event-stream", "ndjson", "jsonl", "json-seq", "x-mixed-replace")


async def read_request(
    request: web.BaseRequest, url: URL, limit: int, *dropped: str
) -> ServiceRequest:
    """Read a request, stopping soon after its body passes the limit."""
    if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    while len(body) <= limit and (piece := await request.content.readany()):
        body += piece
    return ServiceRequest(
        method=request.method,
        url=str(url),
        headers=forwarded_headers(request.headers.items(), *dropped),
        body=bytes(body),
        is_complete=len(body) <= limit,
    )


async def whole_body(start: bytes, request: web.BaseRequest) -> AsyncIterator[bytes]:
    """Yield the part of a body that was read already, and then the rest as it arrives."""
    yield start
    async for piece in request.content.iter_any():
        yield piece


async def reply_pieces(upstream: ClientResponse, exchange: ServiceExchange) -> AsyncIterator[bytes]:
    """Yield a reply's body as it arrives, and note on the exchange when the server is silent.

    A stream of events is silent whenever it has nothing to tell, so that is not noted.
    """
    is_events = any(kind in upstream.content_type for kind in _EVENT_STREAMS)
    while True:
        exchange.silent_since = None if is_events else time.monotonic()
        piece = await upstream.content.readany()
        exchange.silent_since = None
        if not piece:
            return
        yield piece


async def send_piece(response: web.StreamResponse, request: web.BaseRequest, piece: bytes) -> bool:
    """Send part of a reply, and return whether the client is still there."""
    try:
        await response.prepare(request)
        await response.write(piece)
    except ConnectionError:
        return False
    return True


def forwarded_headers(headers: Iterable[tuple[str, str]], *dropped: str) -> Headers:
    """Return the headers that belong to the message, and not to one connection or to us."""
    unwanted = _HOP_BY_HOP.union(dropped)
    return tuple((name, value) for name, value in headers if name.lower() not in unwanted)


def with_decodable_replies(headers: Headers) -> Headers:
    """Ask only for compression that the standard library can undo, so the reply can be recorded."""
    return tuple(
        (name, "gzip" if name.lower() == "accept-encoding" and "gzip" in value else value)
        for name, value in headers
    )
