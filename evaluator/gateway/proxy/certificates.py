"""The two sides of the proxy's TLS: its own certificate authority, and the crew's trust."""

import ssl
from dataclasses import dataclass

import trustme


class RunAuthority:
    """A certificate authority made for one run. Its private key exists only in this process."""

    def __init__(self) -> None:
        self._authority = trustme.CA(organization_name="crewgate")
        self._contexts: dict[str, ssl.SSLContext] = {}
        self.certificate = self._authority.cert_pem.bytes().decode()

    def server_context(self, host: str) -> ssl.SSLContext:
        """Return a context with which the proxy can answer as that host."""
        if host not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            context.num_tickets = 0
            self._authority.issue_cert(host.rstrip(".")).configure_cert(context)
            self._contexts[host] = context
        return self._contexts[host]


@dataclass(frozen=True, kw_only=True)
class ClientTrust:
    """Which servers a client in a trial would have accepted, had it connected by itself."""

    verifies: bool = True
    usual: bool = True
    """Whether it trusts the sandbox's usual authorities: the system's, certifi's, --ca-bundle."""
    certificates: str = ""
    """Any other certificates that it trusts, in PEM format."""


class ServerVerifier:
    """Makes the SSL contexts with which the proxy verifies real servers as the crew would have."""

    def __init__(self, usual_certificates: str) -> None:
        self._usual = usual_certificates
        self._contexts: dict[ClientTrust, ssl.SSLContext] = {}

    def context_for(self, trust: ClientTrust) -> ssl.SSLContext:
        if trust not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            # A client may trust a server's own certificate, or an intermediate one, directly.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            trusted = f"{self._usual if trust.usual else ''}\n{trust.certificates}".strip()
            if not trust.verifies:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            elif trusted:
                context.load_verify_locations(cadata=trusted)
            self._contexts[trust] = context
        return self._contexts[trust]
