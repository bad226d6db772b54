"""The settings of the gateway's outgoing connections."""

import socket
from typing import Any

CONNECT_SECONDS = 30
LARGEST_HEADER = 2**16

_IDLE_SECONDS = 60
"""GitHub's hosted runners are reported to drop a connection that is idle for four minutes."""


def keep_alive_socket(address_info: Any) -> socket.socket:
    """Create a socket with TCP keep-alive on, so that a long wait for a reply does not lose it."""
    family, kind, protocol, *_ = address_info
    created = socket.socket(family, kind, protocol)
    created.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # The first option is called TCP_KEEPALIVE on macOS.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if option := getattr(socket, name, None):
            created.setsockopt(socket.IPPROTO_TCP, option, _IDLE_SECONDS)
    return created
