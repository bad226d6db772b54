"""Matches the hosts that a trial contacts against the patterns in a suite."""

from __future__ import annotations

import contextlib
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

HostMode = Literal["record", "live", "block"]

LOCALHOST = "localhost"
DEFAULT_PORTS = {"http": 80, "https": 443}

_PATTERN = re.compile(
    r"(?:[a-z]+://)?(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w*.-]+))(?::(?P<port>\d{1,5}|\*))?/?"
)


def canonical_host(host: str) -> str:
    """Return the one spelling of a host that patterns are compared with.

    Every name and address of the loopback interface becomes `localhost`.
    """
    host = host.strip("[]").lower().rstrip(".")
    with contextlib.suppress(ValueError):
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        return LOCALHOST if address.is_loopback or address.is_unspecified else str(address)
    with contextlib.suppress(UnicodeError):
        return host.encode("idna").decode()
    return host


def host_label(host: str, port: int) -> str:
    """Name a host as a suite would: with its port, unless that is HTTP's or HTTPS's usual one."""
    name = f"[{host}]" if ":" in host else host
    return name if port in DEFAULT_PORTS.values() else f"{name}:{port}"


@dataclass(frozen=True)
class HostPattern:
    """A host, in which `*` stands for any text, with one port or with None for every port."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> HostPattern:
        """Read `host` or `host:port`, which may be typed as a URL. Raises ValueError."""
        with contextlib.suppress(ValueError):  # An IPv6 address needs brackets only before a port.
            return cls(canonical_host(str(ipaddress.IPv6Address(text.strip()))))
        found = _PATTERN.fullmatch(text.strip().lower())
        port = int(found["port"]) if found and found["port"] not in (None, "*") else None
        if not found or not (port is None or 0 < port < 2**16):
            raise ValueError(
                f"`{text}` is not a host: write one such as `api.shop.example`, "
                '`localhost:8000` or `"*.shop.example"`, with no path'
            )
        if (found["name"] or "").isdecimal():
            raise ValueError(f"`{text}` is only a port: write `localhost:{text}`")
        if (found["name"] or "").startswith("."):
            raise ValueError(f'for every host under `{text}`, write `"*{text}"`')
        if re.fullmatch(r"127\.[\d.]*\*[\d.*]*", found["name"] or ""):
            raise ValueError(f"`{text}` would match nothing: `localhost` covers all such addresses")
        return cls(canonical_host(found["ipv6"] or found["name"]), port)

    @property
    def is_wildcard(self) -> bool:
        return "*" in self.host

    @property
    def specificity(self) -> tuple[bool, int, bool]:
        """A key that sorts the pattern which says most about a host last."""
        return not self.is_wildcard, len(self.host.replace("*", "")), self.port is not None

    def matches(self, host: str, port: int) -> bool:
        expression = ".*".join(map(re.escape, re.split(r"\*+", self.host)))
        return self.port in (None, port) and bool(re.fullmatch(expression, canonical_host(host)))


@dataclass(frozen=True)
class HostRule:
    """What to do with requests to the hosts that match a pattern."""

    pattern: HostPattern
    mode: HostMode


class HostRules:
    """The suite's `hosts` section. Of several patterns that match, the most specific applies."""

    def __init__(self, hosts: Mapping[str, HostMode], *, network: bool = True) -> None:
        rules = [HostRule(HostPattern.parse(text), mode) for text, mode in hosts.items()]
        self._rules = sorted(rules, key=lambda rule: rule.pattern.specificity, reverse=True)
        self._default = HostRule(HostPattern("*"), "live" if network else "block")

    @property
    def blocks_any(self) -> bool:
        """Whether some host is blocked, in which case a container is given no network."""
        return any(rule.mode == "block" for rule in (*self._rules, self._default))

    @property
    def live_loopback_ports(self) -> list[int]:
        """The ports of this machine that are listed as `live`, such as `localhost:8000`."""
        live = (rule.pattern for rule in self._rules if rule.mode == "live")
        return sorted({each.port for each in live if each.port and each.host == LOCALHOST})

    def rule_for(self, host: str, port: int) -> HostRule:
        return next((r for r in self._rules if r.pattern.matches(host, port)), self._default)
