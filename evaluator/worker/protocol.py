"""The protocol between crewgate and the worker. Each line is one frame: `VERB ID JSON`.

    to the worker                           from the worker
                                            ready  0        {framework}
                                            broken 0        why it cannot start
    spawn   PROCESS  {workspace, env, ...}  say    PROCESS  a line from the child, unparsed
    say     PROCESS  a line for the child   log    PROCESS  the end of what it printed
    kill    PROCESS                         exit   PROCESS  [how, whether from outside]
    release WORKSPACE
    trust   REQUEST  a CA certificate       answer REQUEST  [a bundle's path, the usual CAs]
    listen  TUNNEL   a port, or 0 for any   answer TUNNEL   a loopback port in the sandbox
    unlisten TUNNEL
    connect SOCKET   [host, port]           open   SOCKET   the tunnel that it came through
    data    SOCKET   bytes in base64        data   SOCKET   bytes in base64
    ack     SOCKET   bytes passed on        ack    SOCKET   bytes passed on
    close   SOCKET                          close  SOCKET

The parent writes each ID itself, so one child cannot send messages in another's name.
"""

import json

MAX_LINE_BYTES = 32 * 2**20
SPAN_HEADER = "x-crewgate-span"
"""The header that tells the gateway which span made a request."""
UNREACHABLE_HEADER = "x-crewgate-unreachable"
"""The header with which the proxy tells the worker why a server could not be reached."""
PREAMBLE = b"CREWGATE "
"""The start of a line in which the worker describes a connection to the proxy."""
WINDOW_BYTES = 2**19
"""How much of a socket's data may be on its way before the sender waits for an `ack`."""
NO_SPAN = 0
"""The header's value outside any span. A request with no header is from an untraced process."""


def frame(verb: str, number: int, body: object = None) -> bytes:
    """Encode one frame. A body that is already bytes is sent as it is."""
    payload = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"%s %d %s\n" % (verb.encode(), number, payload)


def parse(line: bytes) -> tuple[str, int, bytes]:
    """Split a frame into its verb, its ID and its undecoded body."""
    verb, number, payload = line.rstrip(b"\n").split(b" ", 2)
    return verb.decode(), int(number), payload
