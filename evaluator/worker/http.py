"""Patches the HTTP clients that model libraries are built on."""

from __future__ import annotations

import functools
import importlib
import ssl
import sys
import urllib.request
from collections.abc import Callable
from typing import Any

from .protocol import NO_SPAN, SPAN_HEADER
from .recorder import SpanRecorder

REQUEST_HOOKS: list[Callable[[Any, str], None]] = []
"""Functions that may edit a request to the gateway. Each is given the request and the name of the
span that made it.
"""
BODY_READERS: list[Callable[[bytes], None]] = []
"""Functions that are shown the body of each request to the gateway, before it is sent."""


def share_certificates() -> None:
    """Parse the CA bundle once, in the parent, which saves each HTTP client 30 ms of CPU.

    Only httpx's default SSL context is shared. A client with other settings gets its own. The
    patched function is in a private module of httpx 0.28 and later, and of httpx2:
    https://github.com/encode/httpx/blob/0.28.1/httpx/_transports/default.py
    """
    for module in _modules("httpx._transports.default", "httpx2._transports.default"):
        if create := getattr(module, "create_ssl_context", None):
            module.create_ssl_context = _sharing_default(create)


def _sharing_default(create: Callable[..., ssl.SSLContext]) -> Callable[..., ssl.SSLContext]:
    defaults = {"verify": True, "cert": None, "trust_env": True}
    shared = create(**defaults)
    return lambda **settings: shared if settings == defaults else create(**settings)


def reread_metadata_address() -> None:
    """Make google-auth use this trial's metadata address, though the parent may have imported it.

    Every version reads the address once, on import:
    https://github.com/googleapis/google-auth-library-python/blob/v2.30.0/google/auth/compute_engine/_metadata.py
    """
    if metadata := sys.modules.get("google.auth.compute_engine._metadata"):
        importlib.reload(metadata)


def label_requests(recorder: SpanRecorder, gateway: str) -> None:
    """Add the current span's id to each request to the gateway, as a header that it removes."""

    def labelling(send: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(send)
        def labelled(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            if str(request.url).startswith(gateway):
                span = recorder.current
                request.headers[SPAN_HEADER] = str(span.id if span else NO_SPAN)
                for amend in REQUEST_HOOKS:
                    amend(request, span.name if span else "")
                # httpx's `content` raises for a streamed body. `body` is from requests.
                _show(getattr(request, "_content", None) or getattr(request, "body", None))
            return send(client, request, *args, **kwargs)

        return labelled

    for module in _modules("httpx", "httpx2"):
        for client in (module.Client, module.AsyncClient):
            client.send = labelling(client.send)
    for module in _modules("requests"):
        module.Session.send = labelling(module.Session.send)

    handler: Any = urllib.request.HTTPHandler
    http_open = handler.http_open

    def open_labelled(instance: Any, request: Any) -> Any:
        if request.full_url.startswith(gateway):
            span = recorder.current
            request.add_unredirected_header(SPAN_HEADER, str(span.id if span else NO_SPAN))
            _show(request.data)
        return http_open(instance, request)

    handler.http_open = open_labelled


def _show(body: Any) -> None:
    for read in BODY_READERS if isinstance(body, bytes | str) else ():
        read(body.encode() if isinstance(body, str) else body)


def _modules(*names: str) -> list[Any]:
    installed = []
    for name in names:
        try:
            installed.append(importlib.import_module(name))
        except ImportError:
            continue
    return installed
