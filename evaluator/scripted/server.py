"""The scripted model's HTTP server, which listens on loopback and runs on its own thread."""

import asyncio
import contextlib
import hashlib
import json
import socket
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from aiohttp import web

from evaluator.scripted.apis import chat_api_at
from evaluator.scripted.apis.others import fixed_answer
from evaluator.scripted.apis.responses import OpenAIResponses
from evaluator.scripted.reply import ModelReply, RequestedToolCall, estimate_tokens, json_object
from evaluator.scripted.request import ChatRequest
from evaluator.scripted.rules import ScriptedReply
from evaluator.scripted.script import Script


class ScriptedModel:
    """An HTTP server that answers model calls from a script, in the API that each one uses."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.url = ""
        self._stored: dict[str, list[dict[str, Any]]] = {}
        """The conversation up to each reply of the Responses API, by the reply's id."""

    @contextlib.contextmanager
    def serve(self) -> Iterator["ScriptedModel"]:
        """Answer requests at `url` until the block ends."""
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_route("*", "/{_:.*}", self._handle)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()

        async def start() -> None:
            await runner.setup()
            await web.SockSite(runner, listener, backlog=1024).start()

        try:
            asyncio.run_coroutine_threadsafe(start(), loop).result()
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        body = json_object((await request.read()).decode(errors="replace"))
        if body is not None and chat_api_at(request.path):
            return await self.chat(request)
        if answer := fixed_answer(request.path, body or {}):
            return web.json_response(answer)
        return _error(
            404,
            f"The scripted model cannot answer {request.method} {request.path}. It holds "
            "conversations and makes embeddings and images. Stub the tool that makes this call.",
        )

    async def chat(self, request: web.Request) -> web.StreamResponse:
        """Answer one turn of a conversation."""
        body, api = await request.json(), chat_api_at(request.path)
        assert api
        asked = api.read(body)
        if previous := body.get("previous_response_id"):
            if previous not in self._stored:
                return _error(400, f"Previous response with id '{previous}' not found.")
            asked["messages"] = _continued(self._stored[previous], asked["messages"])
        chat = ChatRequest(asked)
        scripted, tag = self.script.reply_to(chat)
        await asyncio.sleep(self.script.delay_seconds + scripted.delay_seconds)
        if scripted.status:
            return _error(scripted.status, scripted.say or "A scripted error.")
        reply = replace(_reply(scripted, chat, tag), input_tokens=estimate_tokens(chat.messages))
        if isinstance(api, OpenAIResponses):
            reply = replace(reply, id=self._store([*chat.messages, reply.message]))
        if api.is_streamed(request.path, body):
            return web.Response(body=api.frame(api.events(reply)), content_type=api.stream_type)
        return web.json_response(api.whole(reply))

    def _store(self, messages: list[dict[str, Any]]) -> str:
        identity = f"resp_scripted{hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:16]}"
        self._stored[identity] = messages
        return identity


def _continued(stored: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join a stored conversation to a request, whose instructions replace the earlier ones."""
    if not (new and new[0]["role"] == "system"):
        return stored + new
    return [new[0], *(message for message in stored if message["role"] != "system"), *new[1:]]


def _error(status: int, message: str) -> web.Response:
    """Build an error reply that the gateway will not retry, since the script would repeat it."""
    body = {"error": {"message": message, "type": "scripted"}, "message": message}
    return web.json_response(body, status=status, headers={"x-should-retry": "false"})


def _reply(scripted: ScriptedReply, request: ChatRequest, tag: str) -> ModelReply:
    """Make a script's tool calls natively or as a text action, whichever the request asks for."""
    if scripted.raw is not None:
        return ModelReply(text=scripted.raw)
    calls = [
        (c.tool, c.arguments if isinstance(c.arguments, str) else json.dumps(c.arguments))
        for c in filter(None, (scripted.call, *scripted.calls))
    ]
    text = scripted.say
    is_structured = request.forced_tool or json_object(text or "") is not None
    if request.output_tool and is_structured and not calls:
        calls, text = [(request.output_tool, text or "{}")], None
    if request.wants_text_actions and calls:
        tool, arguments = calls[0]
        return ModelReply(text=f"Thought: {tag}\nAction: {tool}\nAction Input: {arguments}")
    if request.wants_text_actions:
        return ModelReply(text=f"Thought: I can answer.\nFinal Answer: {text}")
    native = tuple(
        RequestedToolCall(
            id=f"call_{tag}{len(request.messages)}_{index}",
            name=request.offered_name(tool),
            arguments=arguments,
        )
        for index, (tool, arguments) in enumerate(calls)
    )
    return ModelReply(text=text if native else text or "", calls=native)
