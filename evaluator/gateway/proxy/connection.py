"""Reads the start of a connection from a trial, to learn where it is going and what it speaks."""

import asyncio
import base64
import re
import socket
from dataclasses import dataclass, field
from typing import Literal
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from pydantic import BaseModel
from yarl import URL

from evaluator.gateway.proxy.certificates import ClientTrust
from evaluator.worker.protocol import PREAMBLE

WireProtocol = Literal["http", "tls", "other"]

_LARGEST_PREAMBLE = 2**20
_HTTP_REQUEST = re.compile(rb"(?!PRI )[A-Z-]{3,20} (?:/|\*|https?://)")
_PROXY_AUTHORIZATION = re.compile(r"^proxy-authorization:\s*(.*?)\r$", re.IGNORECASE | re.MULTILINE)
# The ALPN extension of a TLS ClientHello that offers only HTTP/2, as gRPC's does (RFC 7301).
_ONLY_HTTP2 = re.compile(rb"\x00\x10\x00(?:\x05\x00\x03|\x0e\x00\x0c\x08grpc-exp)\x02h2")
_SESSION_ID_OFFSET = 43


class _Greeting(BaseModel):
    """What the worker says about a connection, in a preamble or in a child's proxy password."""

    host: str | None = None
    port: int = 0
    span: int | None = None
    pinned: bool = False
    trust: ClientTrust | None = None
    server_name: str | None = None
    proxies: dict[str, str] = {}


@dataclass(kw_only=True)
class ClientConnection:
    """Where a client in a trial wants to go, and how it would have got there by itself."""

    host: str = ""
    port: int = 0
    span: int | None = None
    is_tls: bool = False
    is_redirected: bool = False
    """Whether the worker redirected the client. If not, it is following the proxy variables."""
    pinned: bool = False
    """Whether the client will accept only the real server's certificate."""
    trust: ClientTrust | None = None
    has_unknown_trust: bool = False
    """Whether the server failed verification, though this client might have accepted it."""
    server_name: str | None = None
    own_proxy: URL | None = None
    """The proxy that a redirected client was configured to use, which we use in its place."""
    own_proxy_authorization: str | None = None
    proxy_variables: dict[str, str] = field(default_factory=dict)
    """The proxy variables that a child process would have had, by scheme."""

    def address(self, host: str, port: int, authorization: str | None) -> None:
        """Follow a request in proxy form: a CONNECT, or a request with a full URL."""
        if self.is_redirected:
            self.own_proxy = self.own_proxy or URL.build(
                scheme="http", host=self.host, port=self.port
            )
            self.own_proxy_authorization = authorization
        elif authorization:
            password = base64.b64decode(authorization.rpartition(" ")[2]).partition(b":")[2]
            greeting = _Greeting.model_validate_json(base64.urlsafe_b64decode(password + b"=="))
            self.proxy_variables, self.pinned = greeting.proxies, greeting.pinned
        self.host, self.port = host, port

    @property
    def proxy(self) -> URL | None:
        """The crew's own proxy for this destination, if it has one."""
        variables = self.proxy_variables
        url = variables.get("https" if self.is_tls else "http") or variables.get("all")
        if not url or proxy_bypass_environment(f"{self.host}:{self.port}", variables):
            return self.own_proxy
        return URL(url if "://" in url else f"http://{url}")


async def read_opening(client: socket.socket) -> tuple[ClientConnection, WireProtocol]:
    """Consume preambles and CONNECT requests, and identify the protocol that follows them.

    Raises EOFError if the client leaves first, and ValueError if what it sent is malformed.
    """
    connection = ClientConnection()
    while True:
        start = await _peek(client)
        if start.startswith(PREAMBLE):
            line = await _read_until(client, b"\n")
            _apply(_Greeting.model_validate_json(line.removeprefix(PREAMBLE)), connection)
        elif start.startswith(b"CONNECT "):
            head = (await _read_until(client, b"\r\n\r\n")).decode("latin-1")
            target, found = URL(f"https://{head.split()[1]}"), _PROXY_AUTHORIZATION.search(head)
            connection.address(target.raw_host or "", target.port or 0, found and found[1])
            await asyncio.get_running_loop().sock_sendall(client, b"HTTP/1.1 200 OK\r\n\r\n")
        elif start.startswith(b"\x16\x03"):
            connection.is_tls = True
            return connection, "tls" if _can_intercept(connection, start) else "other"
        else:
            return connection, "http" if _HTTP_REQUEST.match(start) else "other"


def _apply(greeting: _Greeting, connection: ClientConnection) -> None:
    connection.is_redirected = True
    connection.pinned |= greeting.pinned
    if greeting.host:
        connection.host, connection.port = greeting.host, greeting.port
        connection.span = greeting.span
    else:
        connection.trust, connection.server_name = greeting.trust, greeting.server_name


def _can_intercept(connection: ClientConnection, hello: bytes) -> bool:
    if connection.pinned or _ONLY_HTTP2.search(hello):
        return False
    return connection.trust is not None if connection.is_redirected else not _is_browser(hello)


def _is_browser(hello: bytes) -> bool:
    """Recognise a browser, which ignores the variables that name our certificate.

    Browsers put a GREASE value first among their cipher suites (RFC 8701).
    """
    session_id = int.from_bytes(hello[_SESSION_ID_OFFSET : _SESSION_ID_OFFSET + 1])
    first_suite = hello[_SESSION_ID_OFFSET + session_id + 3 :][:2]
    return [byte & 0x0F for byte in first_suite] == [0x0A, 0x0A]


async def _peek(client: socket.socket) -> bytes:
    """Wait for data, and return it while leaving it to be read again."""
    loop = asyncio.get_running_loop()
    while True:
        try:
            data = client.recv(2**16, socket.MSG_PEEK)
        except BlockingIOError:
            readable = asyncio.Event()
            loop.add_reader(client, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(client)
        else:
            if not data:
                raise EOFError
            return data


async def _read_until(client: socket.socket, end: bytes) -> bytes:
    """Read up to and including `end`, and not a byte more."""
    read = b""
    while not read.endswith(end):
        if len(read) > _LARGEST_PREAMBLE:
            raise ValueError("The connection's preamble is too long.")
        before, found, _ = (read + await _peek(client)).partition(end)
        read += client.recv(len(before + found) - len(read))
    return read
