"""Loopback stand-ins for the hosted providers, each in its own wire format.

Whatever the format, the model asks for the look-up, and then repeats what the tool said.
"""

import asyncio
import contextlib
import json
import random
import re
import socket
import threading
from dataclasses import dataclass

from aiohttp import web

from tests.support.environments import LATEST, environment

TOOL, ARGUMENTS = "look_up_order_status", {"order_id": "A1092"}
ANSWER = "Order A1092 is pending cancellation."
GIVEN, MADE = 100, 10
"""The tokens of every reply."""


def providers_python():
    return environment(
        f"crewai[anthropic,azure-ai-inference,bedrock,google-genai,litellm]=={LATEST}"
    )


@contextlib.contextmanager
def serving(handler, tls=None):
    """Serve every path from a thread, and yield the address."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def start():
        runner = web.ServerRunner(
            web.Server(handler, access_log=None, handler_cancellation=True), shutdown_timeout=0.1
        )
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024, ssl_context=tls).start()
        return runner

    runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def error(status, message="Something went wrong.", headers=None, **fields):
    body = {"error": {"message": message, **fields}}
    return web.json_response(body, status=status, headers=headers)


@dataclass(frozen=True)
class Seen:
    path: str
    query: dict
    headers: dict
    body: dict

    @property
    def keys(self):
        names = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
        return {self.headers[n].removeprefix("Bearer ") for n in names if n in self.headers}


class Providers:
    """`intercept(seen)` may return a response to send in place of the model's."""

    def __init__(self, intercept=None):
        self.intercept, self.seen, self.url = intercept, [], ""

    @contextlib.contextmanager
    def serve(self):
        with serving(self.handle) as self.url:
            yield self

    async def handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = await request.json() if request.can_read_body else {}
        seen = Seen(request.path, dict(request.query), headers, body)
        self.seen.append(seen)
        if self.intercept and (response := self.intercept(seen)) is not None:
            return response
        for pattern, reply in _ENDPOINTS.items():
            if re.search(pattern, seen.path):
                return reply(seen, *_next_move(seen.body))
        return error(404, "No such path.")


class RoughProviders(Providers):
    """They take only so many requests at a time, and fail a share of those."""

    def __init__(self, at_once=4, failing=0.1, seconds=0.05, seed=1):
        super().__init__()
        self._at_once, self._failing, self._seconds = at_once, failing, seconds
        self._random, self._active = random.Random(seed), 0
        self.throttled = self.failed = 0

    async def handle(self, request):
        if self._active >= self._at_once:
            self.throttled += 1
            return error(429, "Rate limit reached.", {"retry-after-ms": str(self._seconds * 1000)})
        self._active += 1
        try:
            await asyncio.sleep(self._seconds)
            if self._random.random() < self._failing:
                self.failed += 1
                return error(self._random.choice((500, 502, 503)))
            return await super().handle(request)
        finally:
            self._active -= 1


def _next_move(body):
    """The reply's text, and whether it is a native call instead."""
    asked = json.dumps(body)
    in_text = not body.get("tools") and "Final Answer:" in asked
    if ANSWER in asked or "look" not in asked.lower():
        return f"Thought: I know.\nFinal Answer: {ANSWER}" if in_text else ANSWER, False
    name = TOOL if TOOL in asked else "Look up order status"
    action = f"Thought: I will ask.\nAction: {name}\nAction Input: {json.dumps(ARGUMENTS)}"
    return action, bool(body.get("tools"))


def _events(*events, named=False):
    lines = (
        (f"event: {event['type']}\n" if named else "")
        + f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
        for event in events
    )
    return web.Response(text="".join(lines), content_type="text/event-stream")


def _chat(seen, text, calls):
    function = {"name": TOOL, "arguments": json.dumps(ARGUMENTS)}
    call = {"index": 0, "id": "call_1", "type": "function", "function": function}
    said = {"content": None, "tool_calls": [call]} if calls else {"content": text}
    message, finish = {"role": "assistant", **said}, "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": GIVEN, "completion_tokens": MADE, "total_tokens": GIVEN + MADE}
    head = {"id": "chatcmpl-1", "created": 1, "model": seen.body.get("model", "deployed")}
    if not seen.body.get("stream"):
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        whole = {"object": "chat.completion", "service_tier": "auto", "choices": choices}
        return web.json_response(head | whole | {"usage": usage})
    head["object"] = "chat.completion.chunk"
    return _events(
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        head | {"choices": [], "usage": usage},
        "[DONE]",
    )


def _responses(seen, text, calls):
    call = {"type": "function_call", "call_id": "call_1", "name": TOOL}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "role": "assistant", "content": content}
    item = call | {"arguments": json.dumps(ARGUMENTS)} if calls else message
    response = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "error": None,
        "model": seen.body["model"],
        "output": [{"id": "item_1", "status": "completed", **item}],
        "usage": {"input_tokens": GIVEN, "output_tokens": MADE, "total_tokens": GIVEN + MADE},
    }
    return web.json_response(response)


def _messages(seen, text, calls):
    use = {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": ARGUMENTS}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": seen.body["model"]}
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": GIVEN - 40, "cache_read_input_tokens": 40, "output_tokens": MADE}
    if not seen.body.get("stream"):
        content = [use if calls else {"type": "text", "text": text}]
        return web.json_response(head | stop | {"content": content, "usage": usage})
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if calls:
        block = use | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
    opening = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    return _events(
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": MADE}},
        {"type": "message_stop"},
        named=True,
    )


def _gemini(seen, text, calls):
    part = {"functionCall": {"name": TOOL, "args": ARGUMENTS}} if calls else {"text": text}
    counts = {"promptTokenCount": GIVEN, "candidatesTokenCount": MADE - 4, "thoughtsTokenCount": 4}
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": counts | {"totalTokenCount": GIVEN + MADE},
        "modelVersion": re.search(r"/models/([^:]+)", seen.path)[1],
    }
    return _events(reply) if ":stream" in seen.path else web.json_response(reply)


def _ollama(seen, text, _):
    counts = {"prompt_eval_count": GIVEN, "eval_count": MADE}
    return web.json_response({"model": seen.body["model"], "response": text, "done": True} | counts)


def _embeddings(seen, *_):
    data = [{"object": "embedding", "index": 0, "embedding": [0.6, 0.8]}]
    usage = {"prompt_tokens": GIVEN, "total_tokens": GIVEN}
    return web.json_response({"model": seen.body["model"], "data": data, "usage": usage})


_ENDPOINTS = {
    r"/chat/completions$": _chat,
    r"/v1/responses$": _responses,
    r"/v1/messages$": _messages,
    r"/v1/messages/count_tokens$": lambda *_: web.json_response({"input_tokens": GIVEN}),
    r"/v1beta/models/[^/:]+:(streamG|g)enerateContent$": _gemini,
    r"/api/generate$": _ollama,
    r"/embeddings$": _embeddings,
}
