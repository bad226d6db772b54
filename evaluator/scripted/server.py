"""The scripted model's HTTP server, which listens on loopback and runs on its own thread."""

import asyncio
import contextlib
import json
import random
import socket
import threading
from collections.abc import Iterator
from typing import Any

from aiohttp import web

from evaluator.scripted import responses
from evaluator.scripted.request import ChatRequest
from evaluator.scripted.script import Script, ScriptedReply

MODEL_NAME = "scripted"
"""The model named in every reply, so that no report can be mistaken for a real model's."""


class ScriptedModel:
    """An HTTP server that answers model calls from a script."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.url = ""

    @contextlib.contextmanager
    def serve(self) -> Iterator["ScriptedModel"]:
        app = web.Application(client_max_size=64 * 2**20)
        # Azure's clients put a deployment or a version before these.
        app.router.add_post("/{_:.*}/chat/completions", self.chat)
        app.router.add_post("/{_:.*}/responses", self.chat)
        app.router.add_post("/{_:.*}/embeddings", self.embed)
        app.router.add_route("*", "/{_:.*}", _unspoken)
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

    async def chat(self, request: web.Request) -> web.StreamResponse:
        body, is_chat = await request.json(), not request.path.endswith("/responses")
        conversation = ChatRequest(body if is_chat else responses.as_chat(body))
        reply, tag = self.script.reply_to(conversation)
        await asyncio.sleep(self.script.delay_seconds + reply.delay_seconds)
        if reply.status:
            return _error(reply.status, reply.say or "A scripted error.")
        message = _message(reply, conversation, tag)
        usage = _usage(conversation.messages, message)
        if not is_chat:
            made = responses.response(MODEL_NAME, message, usage)
            if body.get("stream"):
                return web.Response(text=responses.streamed(made), content_type="text/event-stream")
            return web.json_response(made)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        envelope = {"id": "chatcmpl-scripted", "created": 0, "model": MODEL_NAME}
        if not body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            whole = {"object": "chat.completion", "choices": [choice], "usage": usage}
            return web.json_response(envelope | whole)
        chunks: list[dict[str, Any]] = [
            {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
            {"choices": [], "usage": usage},
        ]
        events = [json.dumps({**envelope, "object": "chat.completion.chunk", **c}) for c in chunks]
        text = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        return web.Response(text=text, content_type="text/event-stream")

    async def embed(self, request: web.Request) -> web.Response:
        body = await request.json()
        texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
        size = body.get("dimensions") or (3072 if "large" in body.get("model", "") else 1536)
        data = [
            {"object": "embedding", "index": index, "embedding": _vector(str(text), size)}
            for index, text in enumerate(texts)
        ]
        usage = _usage(texts, "")
        return web.json_response(
            {"object": "list", "model": MODEL_NAME, "data": data, "usage": usage}
        )


async def _unspoken(_: web.Request) -> web.Response:
    return _error(
        404,
        "The scripted model speaks only OpenAI's APIs. Give the crew one of its models, "
        "as with `MODEL: gpt-4o-mini` under the suite's `env`.",
    )


def _error(status: int, message: str) -> web.Response:
    """Build an error reply that the gateway will not retry, since the script would repeat it."""
    body = {"error": {"message": message, "type": "scripted"}}
    return web.json_response(body, status=status, headers={"x-should-retry": "false"})


def _message(reply: ScriptedReply, conversation: ChatRequest, tag: str) -> dict[str, Any]:
    calls = [
        (
            call.tool,
            call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments),
        )
        for call in filter(None, (reply.call, *reply.calls))
    ]
    if conversation.forced_tool and not calls:
        calls = [(conversation.forced_tool["name"], reply.say or "{}")]
    if reply.raw is not None:
        content = reply.raw
    elif conversation.wants_text_actions and calls:
        content = f"Thought: {tag}\nAction: {calls[0][0]}\nAction Input: {calls[0][1]}"
    elif conversation.wants_text_actions:
        content = f"Thought: I can answer.\nFinal Answer: {reply.say}"
    elif calls:
        native = [
            {
                "index": index,
                "id": f"call_{tag}{len(conversation.messages)}_{index}",
                "type": "function",
                "function": {"name": conversation.offered_name(tool), "arguments": arguments},
            }
            for index, (tool, arguments) in enumerate(calls)
        ]
        return {"role": "assistant", "content": reply.say, "tool_calls": native}
    else:
        content = reply.say or ""
    return {"role": "assistant", "content": content}


def _usage(given: object, made: object) -> dict[str, int]:
    """Estimate token counts at four characters each."""
    prompt, completion = len(json.dumps(given)) // 4, len(json.dumps(made)) // 4
    total = prompt + completion
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total}


def _vector(text: str, size: int) -> list[float]:
    """Make an embedding close to every other, so that a search finds whatever was stored."""
    noise = random.Random(text)
    return [round((1 + noise.uniform(-0.2, 0.2)) / size**0.5, 6) for _ in range(size)]
