"""Loopback stand-ins for a service that a tool calls, and for a company's HTTP proxy."""

import asyncio
import contextlib
import gzip
import socket
import socketserver
import ssl
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

import trustme
from aiohttp import web

from tests.support.providers import serving

TOKEN, COOKIE = "issued-token-5150-abcdef", "session-cookie-8086-abcdef"


@dataclass(frozen=True)
class Received:
    method: str
    target: str
    headers: dict
    body: bytes


class Shop:
    """Keeps orders, and a list of what it received. `intercept(request)` may answer instead."""

    def __init__(self, intercept=None):
        self.intercept, self.received, self.refunded = intercept, [], False
        self.megabytes_sent = 0
        self.authority = trustme.CA()

    @contextlib.contextmanager
    def serve(self, *, tls=True, client_certificates=False):
        self.certificate = self.authority.issue_cert("localhost", "127.0.0.1")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.certificate.configure_cert(context)
        if client_certificates:
            self.authority.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED
        with serving(self.handle, context if tls else None) as url:
            self.port = urlsplit(url).port
            self.host = f"localhost:{self.port}"
            self.url = f"{'https' if tls else 'http'}://{self.host}"
            yield self

    def write_authority(self, path):
        self.authority.cert_pem.write_to_path(path)
        return path

    async def handle(self, request):
        body = await request.content.read()
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.received.append(Received(request.method, request.raw_path, headers, body))
        if self.intercept and (reply := self.intercept(request)) is not None:
            return reply
        name, _, argument = request.path.strip("/").partition("/")
        return await getattr(self, f"_{name}", self._orders)(request, argument)

    async def _orders(self, request, number):
        text = f"Order {number} is {'refunded' if self.refunded else 'pending'}."
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return web.Response(text=text)
        headers = {"content-encoding": "gzip", "content-type": "text/plain"}
        return web.Response(body=gzip.compress(text.encode()), headers=headers)

    async def _refunds(self, request, _):
        self.refunded = True
        return web.json_response({"refunded": True}, status=201)

    async def _login(self, request, _):
        reply = web.json_response({"access_token": TOKEN})
        reply.set_cookie("session", COOKIE)
        return reply

    async def _status(self, request, status):
        return web.Response(status=int(status), text="Something is wrong.")

    async def _slow(self, request, _):
        await asyncio.sleep(60)

    async def _download(self, request, megabytes):
        reply = web.StreamResponse()
        await reply.prepare(request)
        for _ in range(int(megabytes)):
            await reply.write(b"\xff" * 2**20)
            self.megabytes_sent += 1
        return reply

    async def _progress(self, request, _):
        return web.Response(text=str(self.megabytes_sent))

    async def _broken(self, request, _):
        reply = web.StreamResponse(headers={"content-length": "100"})
        await reply.prepare(request)
        await reply.write(b"The start")
        request.transport.close()
        return reply

    async def _stalled(self, request, content_type):
        reply = web.StreamResponse(headers={"content-type": content_type})
        await reply.prepare(request)
        await asyncio.sleep(60)

    async def _dropped(self, request, answer):
        request.transport.write(answer.encode())
        request.transport.close()
        return web.Response()

    async def _echo(self, request, _):
        websocket = web.WebSocketResponse()
        await websocket.prepare(request)
        async for message in websocket:
            await websocket.send_str(message.data.upper())
        return websocket


@contextlib.contextmanager
def company_proxy(shop):
    """Yield a proxy's address and the request heads that it got. Every host leads to the shop."""
    heads = []

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(2**16)
            heads.append(head.decode())
            with socket.create_connection(("127.0.0.1", shop.port)) as upstream:
                if head.startswith(b"CONNECT"):
                    self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    upstream.sendall(head)
                threading.Thread(target=copy, args=(upstream, self.request), daemon=True).start()
                copy(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", heads
        finally:
            server.shutdown()


def closed_port():
    """Return a loopback port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
