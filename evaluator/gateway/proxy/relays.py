"""Copies traffic in both directions, for connections that are not one request and one reply."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any

import aiohttp
from aiohttp import web

StreamPair = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_WebSocket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def relay_bytes(one: StreamPair, other: StreamPair) -> None:
    """Copy bytes between two connections until either ends, and then close both."""

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()

    with contextlib.closing(one[1]), contextlib.closing(other[1]):
        await _until_one_ends(copy(one[0], other[1]), copy(other[0], one[1]))


async def relay_messages(
    request: web.BaseRequest, server: aiohttp.ClientWebSocketResponse
) -> web.WebSocketResponse:
    """Accept a client's WebSocket, and copy messages between it and the server's until one ends."""

    async def copy(source: _WebSocket, target: _WebSocket) -> None:
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await target.send_str(message.data)
            elif message.type is aiohttp.WSMsgType.BINARY:
                await target.send_bytes(message.data)

    protocols = [server.protocol] if server.protocol else []
    client = web.WebSocketResponse(protocols=protocols, max_msg_size=0)
    async with server:
        await client.prepare(request)
        await _until_one_ends(copy(client, server), copy(server, client))
        await client.close(code=server.close_code or aiohttp.WSCloseCode.OK)
    return client


async def _until_one_ends(*copies: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(copy) for copy in copies]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
