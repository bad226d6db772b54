"""Reports the connections that do not go through the proxy, such as a database client's."""

from __future__ import annotations

import errno
import functools
import socket
from typing import Any

from ..hosts import LOCALHOST, HostRules, canonical_host, host_label
from ..importing import when_imported
from .clients import wrapping
from .link import ProxyLink


class _ConnectionLog:
    """Tells crewgate of each direct connection, and refuses those that the suite forbids."""

    def __init__(
        self, link: ProxyLink, rules: HostRules, in_container: bool, replaying: bool
    ) -> None:
        self._link, self._rules, self._in_container = link, rules, in_container
        self._forbidden = ("block", "record") if replaying else ("block",)
        self.names: dict[str, str] = {}
        """The host name that each address was looked up under."""

    def refuse_if_forbidden(self, address: str, port: int) -> None:
        host = self.names.get(address, address)
        rule = self._rules.rule_for(host, port)
        is_inside = self._in_container and canonical_host(host) == LOCALHOST
        if rule.mode in self._forbidden and not (is_inside and rule.pattern.is_wildcard):
            self.note(address, port, refused=True)
            reason = f"crewgate: the suite does not allow a connection to {host_label(host, port)}"
            raise ConnectionRefusedError(errno.ECONNREFUSED, reason)

    def note(
        self, address: str, port: int, error: OSError | None = None, *, refused: bool = False
    ) -> None:
        where = {"host": self.names.get(address, address), "port": port, "refused": refused}
        why = error and (error.strerror or str(error))
        self._link.recorder.send(
            {"connection": {**where, "span": self._link.span_id, "error": why}}
        )


def report_direct_connections(
    link: ProxyLink, rules: HostRules, *, in_container: bool, replaying: bool
) -> None:
    """Report each direct TCP connection, and refuse those to blocked hosts."""
    log = _ConnectionLog(link, rules, in_container, replaying)

    @wrapping(socket, "getaddrinfo")
    def _(getaddrinfo: Any, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        is_remote = name and isinstance(port, int) and port and canonical_host(name) != LOCALHOST
        if not is_remote:
            return getaddrinfo(host, port, *args, **kwargs)
        log.refuse_if_forbidden(name, port)
        try:
            found = getaddrinfo(host, port, *args, **kwargs)
        except socket.gaierror as error:
            log.note(name, port, error)
            raise
        log.names.update((address[0], name) for *_, address in found)
        return found

    def connect(original: Any, self: Any, address: Any) -> Any:
        is_tcp = (
            self.family in (socket.AF_INET, socket.AF_INET6) and self.type == socket.SOCK_STREAM
        )
        if not is_tcp or link.is_tunnel(*address[:2]):
            return original(self, address)
        log.refuse_if_forbidden(*address[:2])
        failure = None
        try:
            return original(self, address)
        except OSError as error:
            failure = None if isinstance(error, BlockingIOError) else error
            raise
        finally:
            log.note(address[0], address[1], failure)

    wrapping(socket.socket, "connect")(connect)
    wrapping(socket.socket, "connect_ex")(connect)

    for name in ("psycopg", "psycopg2"):
        when_imported(name, functools.partial(_watch_postgres, link, log))


def _watch_postgres(link: ProxyLink, log: _ConnectionLog, driver: Any) -> None:
    """Both psycopg drivers connect in C, where the `socket` module does not see it."""

    @wrapping(driver, "connect")
    def _(connect: Any, *args: Any, **kwargs: Any) -> Any:
        connection = connect(*args, **kwargs)
        host, port = connection.info.host, connection.info.port
        if not (host.startswith("/") or link.is_tunnel(host, port)):
            log.note(host, port)
        return connection
