"""Sends a trial's outgoing HTTP through the gateway's proxy, with no change to the crew's code.

Python's HTTP libraries are redirected where they open a connection, which works whatever their
proxy settings are. Child processes and libraries written in C get the usual proxy variables.
Any other connection is made directly, and reported.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..hosts import HostRules
from ..recorder import SpanRecorder
from .clients import redirect_clients
from .direct import report_direct_connections
from .link import ProxyLink
from .processes import redirect_processes
from .trust import TrustTracker


def carry_traffic(recorder: SpanRecorder, settings: dict[str, Any]) -> None:
    """Redirect this process's traffic, given the settings that the gateway's proxy sent."""
    trust = TrustTracker(settings["authority"], Path(settings["bundle"]))
    link = ProxyLink(recorder, trust, settings["port"], settings["tunnels"])
    rules = HostRules(settings["hosts"], network=settings["network"])
    redirect_clients(link)
    redirect_processes(link, settings)
    report_direct_connections(
        link, rules, in_container=settings["in_container"], replaying=settings["replaying"]
    )
