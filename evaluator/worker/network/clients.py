"""Makes Python's HTTP libraries connect to the proxy, and name the span that each request is in.

Four libraries open nearly all HTTP connections: `http.client` for urllib, urllib3 for requests and
botocore, httpcore for httpx, and aiohttp. When the proxy cannot reach a server it says so in a
header, and each library then raises the error that it would have raised without the proxy.
"""

from __future__ import annotations

import asyncio
import errno
import functools
import http.client
import ssl
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

from ..importing import when_imported
from ..protocol import SPAN_HEADER, UNREACHABLE_HEADER
from .link import ProxyLink


class ServerUnreachable(ConnectionRefusedError):
    """The proxy could not connect to the server that the client asked for."""

    def __init__(self, reason: str) -> None:
        super().__init__(errno.ECONNREFUSED, reason)


def redirect_clients(link: ProxyLink) -> None:
    """Redirect the libraries that are loaded now, and the others when they are imported."""
    _redirect_http_client(link)
    _raise_when_unreachable()
    _announce_tls(link)
    for name, redirect in LIBRARIES.items():
        when_imported(name, functools.partial(redirect, link))


def wrapping(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a function with the decorated one, which gets the original as its first argument.

    A library version that lacks the function is left alone. Its connections are then made
    directly, and reported as not seen.
    """

    def replace(wrapper: Callable[..., Any]) -> None:
        if (original := getattr(owner, name, None)) is None:
            return

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)

    return replace


def _ends_of(connection: Any) -> tuple[Any, Any]:
    """Return a socket's local and remote addresses, or None for each if it is not connected."""
    try:
        return connection.getsockname(), connection.getpeername()
    except (OSError, AttributeError):
        return None, None


def _redirect_http_client(link: ProxyLink) -> None:
    @wrapping(http.client.HTTPConnection, "connect")
    def _(connect: Any, self: Any) -> None:
        # Every version since 3.4 keeps this function on the instance, so that it can be replaced:
        # https://github.com/python/cpython/blob/3.13/Lib/http/client.py
        if not link.is_tunnel(self.host, self.port):
            self._create_connection = lambda to, timeout, *_: link.connect(to[0], to[1], timeout)
        connect(self)

    @wrapping(http.client.HTTPConnection, "endheaders")
    def _(endheaders: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        if self.sock is None and self.auto_open:
            self.connect()
        if link.takes_span_header(*_ends_of(self.sock)):
            http.client.HTTPConnection.putheader(self, SPAN_HEADER, link.span_label)
        endheaders(self, *args, **kwargs)


def _raise_when_unreachable() -> None:
    @wrapping(http.client.HTTPConnection, "getresponse")
    def _(getresponse: Any, self: Any) -> Any:
        response = getresponse(self)
        if reason := response.getheader(UNREACHABLE_HEADER):
            self.close()
            raise ServerUnreachable(reason)
        return response

    @wrapping(urllib.request.AbstractHTTPHandler, "do_open")
    def _(do_open: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return do_open(*args, **kwargs)
        except ServerUnreachable as error:
            raise urllib.error.URLError(error) from None


def _announce_tls(link: ProxyLink) -> None:
    @wrapping(ssl.SSLContext, "wrap_socket")
    def _(wrap_socket: Any, context: Any, sock: Any, *args: Any, **kwargs: Any) -> Any:
        local, peer = _ends_of(sock)
        if link.is_read_by_proxy(local, peer):
            sock.sendall(link.tls_greeting(local, context, kwargs.get("server_hostname")))
        return wrap_socket(context, sock, *args, **kwargs)


def _redirect_urllib3(link: ProxyLink, urllib3: Any) -> None:
    # 1.26 and 2.x: https://github.com/urllib3/urllib3/blob/main/src/urllib3/connection.py
    @wrapping(urllib3.connection.HTTPConnection, "_new_conn")
    def _(new_conn: Any, self: Any) -> Any:
        if link.is_tunnel(self.host, self.port):
            return new_conn(self)
        pinned = bool(getattr(self, "assert_fingerprint", None))
        return link.connect(self.host, self.port, self.timeout, pinned=pinned)


def _redirect_httpcore(link: ProxyLink, httpcore: Any) -> None:
    @wrapping(httpcore.SyncBackend, "connect_tcp")
    def _(connect_tcp: Any, self: Any, host: str, port: int, *args: Any, **kwargs: Any) -> Any:
        if link.is_tunnel(host, port):
            return connect_tcp(self, host, port, *args, **kwargs)
        stream = connect_tcp(self, *link.address)
        stream.write(link.greeting(stream.get_extra_info("client_addr"), host, port))
        return stream

    async def connect_async(connect_tcp: Any, self: Any, host: str, port: int, **more: Any) -> Any:
        if link.is_tunnel(host, port):
            return await connect_tcp(self, host, port, **more)
        stream = await connect_tcp(self, *link.address)
        local = stream.get_extra_info("client_addr")
        await stream.write(link.greeting(local, host, port))

        @wrapping(stream, "start_tls")
        async def _(start_tls: Any, ssl_context: Any, server_hostname: Any, timeout: Any) -> Any:
            await stream.write(link.tls_greeting(local, ssl_context, server_hostname))
            return await start_tls(ssl_context, server_hostname, timeout)

        return stream

    for backend in (httpcore.AnyIOBackend, httpcore.TrioBackend):
        wrapping(backend, "connect_tcp")(connect_async)
    _label_httpcore(link, httpcore)


def _label_httpcore(link: ProxyLink, httpcore: Any) -> None:
    def label(connection: Any, request: Any) -> None:
        # All of 1.x: https://github.com/encode/httpcore/blob/master/httpcore/_sync/http11.py
        info = connection._network_stream.get_extra_info
        if link.is_read_by_proxy(info("client_addr"), info("server_addr")):
            request.headers.append((SPAN_HEADER.encode(), link.span_label.encode()))

    def why_unreachable(response: Any) -> str:
        return str(dict(response.headers).get(UNREACHABLE_HEADER.encode(), b"").decode())

    @wrapping(httpcore.HTTP11Connection, "handle_request")
    def _(handle_request: Any, self: Any, request: Any) -> Any:
        label(self, request)
        response = handle_request(self, request)
        if reason := why_unreachable(response):
            response.close()
            raise httpcore.ConnectError(reason)
        return response

    @wrapping(httpcore.AsyncHTTP11Connection, "handle_async_request")
    async def _(handle_request: Any, self: Any, request: Any) -> Any:
        label(self, request)
        response = await handle_request(self, request)
        if reason := why_unreachable(response):
            await response.aclose()
            raise httpcore.ConnectError(reason)
        return response


def _redirect_aiohttp(link: ProxyLink, aiohttp: Any) -> None:
    # The connector's private methods have kept these names and arguments from 3.8 to 3.14:
    # https://github.com/aio-libs/aiohttp/blob/3.14/aiohttp/connector.py
    @wrapping(aiohttp.TCPConnector, "_create_direct_connection")
    async def _(connect: Any, self: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        host, port = req.url.raw_host, req.url.port
        if link.is_tunnel(host, port) or self._get_fingerprint(req):
            return await connect(self, req, *args, **kwargs)
        sock, tls = link.connect(host, port, None), {}
        if context := self._get_ssl_context(req):
            name = getattr(req, "server_hostname", None) or host
            tls = {"ssl": context, "server_hostname": name}
            sock.sendall(link.tls_greeting(sock.getsockname(), context, name))
        try:
            return await asyncio.get_running_loop().create_connection(
                self._factory, sock=sock, **tls
            )
        except OSError as error:
            raise aiohttp.ClientConnectorError(req.connection_key, error) from error

    @wrapping(aiohttp.TCPConnector, "_start_tls_connection")
    def _(start_tls: Any, self: Any, transport: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        local, peer = _ends_of(transport.get_extra_info("socket"))
        if link.is_read_by_proxy(local, peer):  # The client has a proxy of its own.
            transport.write(link.tls_greeting(local, self._get_ssl_context(req), req.url.raw_host))
        return start_tls(self, transport, req, *args, **kwargs)

    _label_aiohttp(link, aiohttp)


def _label_aiohttp(link: ProxyLink, aiohttp: Any) -> None:
    @wrapping(aiohttp.ClientRequest, "send")
    def _(send: Any, self: Any, connection: Any) -> Any:
        transport = connection.transport
        if transport and link.takes_span_header(*_ends_of(transport.get_extra_info("socket"))):
            self.headers[SPAN_HEADER] = link.span_label
        return send(self, connection)

    @wrapping(aiohttp.ClientResponse, "start")
    async def _(start: Any, self: Any, connection: Any) -> Any:
        response = await start(self, connection)
        if reason := self.headers.get(UNREACHABLE_HEADER):
            raise aiohttp.ClientConnectorError(connection._key, ServerUnreachable(reason))
        return response


LIBRARIES: dict[str, Callable[[ProxyLink, Any], None]] = {
    "urllib3": _redirect_urllib3,
    "httpcore": _redirect_httpcore,
    "httpcore2": _redirect_httpcore,
    "aiohttp": _redirect_aiohttp,
}
