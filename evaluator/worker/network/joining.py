"""Redirects the HTTP libraries of a Python child process, such as an MCP server.

The proxy variables alone would miss aiohttp, and any other client that is told to ignore them.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..recorder import SpanRecorder
from .clients import redirect_clients
from .link import ProxyLink
from .trust import TrustTracker


def join_trial(launch: dict[str, Any]) -> None:
    """Send this process's requests to the trial's proxy."""
    proxy = launch["proxy"]
    trust = TrustTracker(proxy["authority"], Path(proxy["bundle"]))
    # All recorders share the current span, so this one sees it if the process is traced as well.
    recorder = SpanRecorder(lambda _: None)
    redirect_clients(ProxyLink(recorder, trust, proxy["port"], proxy["tunnels"], None))
