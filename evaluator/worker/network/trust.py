"""Finds out which certificates a TLS client trusts, so that the proxy can verify servers for it."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import ssl
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_PUBLIC_BUNDLE_SIZE = 50
"""A client that trusts this many authorities has loaded a public bundle, such as certifi's."""


def write_bundle(authority: str, path: Path) -> str:
    """Write the sandbox's usual certificates and the proxy's to a file, and return the usual ones.

    The usual ones are the system's, certifi's and those given with --ca-bundle.
    """
    defaults = ssl.get_default_verify_paths()
    files = [defaults.cafile, defaults.openssl_cafile]
    with contextlib.suppress(ImportError):
        import certifi

        files.append(certifi.where())
    usual = "\n".join(_certificates("\n".join(_read(file) for file in files if file)))
    path.write_text(f"{usual}\n{authority}", encoding="ascii")
    return usual


@dataclass
class _LoadedTrust:
    """What has been loaded into one SSL context. The `ssl` module cannot report most of it."""

    texts: list[str] = field(default_factory=list)
    has_defaults: bool = False
    is_private: bool = False
    """It has a client certificate, or certificates in a form that cannot be passed on."""
    accepts_proxy: bool = False


class TrustTracker:
    """Watches what the crew loads into its SSL contexts."""

    def __init__(self, authority: str, bundle: Path) -> None:
        self._authority, self._bundle = authority, bundle
        self._loaded: weakref.WeakKeyDictionary[Any, _LoadedTrust] = weakref.WeakKeyDictionary()
        self._load_unwatched = ssl.SSLContext.load_verify_locations
        self._after("load_verify_locations", self._on_certificates)
        self._after("set_default_verify_paths", self._on_defaults)
        self._after("load_cert_chain", self._on_client_certificate)

    def delegate(self, context: ssl.SSLContext) -> dict[str, Any] | None:
        """Make the context accept the proxy, and describe how the proxy must verify the server.

        Returns None if the proxy cannot stand in for this client.
        """
        # truststore keeps the real context in `_ctx`, and adds the system's certificates later:
        # https://github.com/sethmlarson/truststore/blob/main/src/truststore/_api.py
        inner = getattr(context, "_ctx", context)
        loaded = self._loaded.setdefault(inner, _LoadedTrust())
        if loaded.is_private:
            return None
        if context.verify_mode == ssl.CERT_NONE:
            return {"verifies": False}
        if not loaded.accepts_proxy:
            if not loaded.texts and inner.cert_store_stats()["x509_ca"] < _PUBLIC_BUNDLE_SIZE:
                # It was set up before we began to watch, so only its authorities can be found.
                loaded.texts += map(ssl.DER_cert_to_PEM_cert, inner.get_ca_certs(binary_form=True))
            self._load_unwatched(inner, cadata=self._authority)
            loaded.accepts_proxy = True
        usual = (
            inner is not context
            or loaded.has_defaults
            or not loaded.texts
            or inner.cert_store_stats()["x509_ca"] >= _PUBLIC_BUNDLE_SIZE
        )
        own = dict.fromkeys(found for text in loaded.texts for found in _certificates(text))
        known = _certificates(_read(self._bundle)) if usual and own else {}
        return {"usual": usual, "certificates": "\n".join(c for c in own if c not in known)}

    def _after(self, method: str, note: Any) -> None:
        original = getattr(ssl.SSLContext, method)

        @functools.wraps(original)
        def noting(context: ssl.SSLContext, *args: Any, **kwargs: Any) -> None:
            original(context, *args, **kwargs)
            note(self._loaded.setdefault(context, _LoadedTrust()), *args, **kwargs)

        setattr(ssl.SSLContext, method, noting)

    @staticmethod
    def _on_certificates(
        loaded: _LoadedTrust, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        if cafile:
            loaded.texts.append(_read(cafile))
        if isinstance(cadata, str):
            loaded.texts.append(cadata)
        elif cadata or capath:
            loaded.is_private = True

    @staticmethod
    def _on_defaults(loaded: _LoadedTrust) -> None:
        if not loaded.has_defaults and (file := os.environ.get("SSL_CERT_FILE")):
            loaded.texts.append(_read(file))
        loaded.has_defaults = True

    @staticmethod
    def _on_client_certificate(loaded: _LoadedTrust, *_: Any, **__: Any) -> None:
        loaded.is_private = True


def _read(file: Any) -> str:
    try:
        return Path(os.fsdecode(file)).read_text(encoding="ascii", errors="ignore")
    except OSError:
        return ""


@functools.lru_cache(maxsize=8)
def _certificates(text: str) -> dict[str, None]:
    """Return the certificates in PEM text, in order and without repeats."""
    return dict.fromkeys(_CERTIFICATE.findall(text))
