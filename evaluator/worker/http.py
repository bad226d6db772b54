"""What the worker does to the HTTP clients that model libraries are built on."""

from __future__ import annotations

import functools
import importlib
import re
import ssl
from collections.abc import Callable
from typing import Any

from .recorder import Recorder
from .wire import SPAN_HEADER

SPARE_VARIABLES = "CREWGATE_SPARE_VARIABLES"
"""Holds, as JSON by a model's prefix, the variables of each provider that is not set up."""

_NO_MODEL = re.compile(r"(/\w+)(:\w*[gG]enerateContent)")


def share_certificates() -> None:
    """Parse the CA bundle once, in the parent: each client would spend 30 ms of CPU on it.

    Only httpx's default context is shared. Any other settings get a context of their own.
    """
    for module in _modules("httpx._transports.default", "httpx2._transports.default"):
        if create := getattr(module, "create_ssl_context", None):
            module.create_ssl_context = _sharing_default(create)


def _sharing_default(create: Callable[..., ssl.SSLContext]) -> Callable[..., ssl.SSLContext]:
    defaults = {"verify": True, "cert": None, "trust_env": True}
    shared = create(**defaults)
    return lambda **settings: shared if settings == defaults else create(**settings)


def label_requests(recorder: Recorder, gateway: str) -> None:
    """Name the current span in each request to the gateway, which takes the header off again."""

    def labelling(send: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(send)
        def labelled(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            if (span := recorder.current) and str(request.url).startswith(gateway):
                request.headers[SPAN_HEADER] = str(span.id)
                _complete_gemini_request(request, span.name)
            return send(client, request, *args, **kwargs)

        return labelled

    for module in _modules("httpx", "httpx2"):
        for client in (module.Client, module.AsyncClient):
            client.send = labelling(client.send)
    for module in _modules("requests"):
        module.Session.send = labelling(module.Session.send)


def _complete_gemini_request(request: Any, model: str) -> None:
    """Given any address, the LiteLLM of CrewAI 0.203 leaves out the model and misplaces the key."""
    url = str(request.url)
    if "/models/" not in url and _NO_MODEL.search(url):
        name = model.rpartition("/")[2]
        request.url = type(request.url)(_NO_MODEL.sub(lambda m: f"{m[1]}/models/{name}{m[2]}", url))
        if bearer := request.headers.pop("authorization", None):
            request.headers["x-goog-api-key"] = bearer.removeprefix("Bearer ")


def _modules(*names: str) -> list[Any]:
    installed = []
    for name in names:
        try:
            installed.append(importlib.import_module(name))
        except ImportError:
            continue
    return installed
