"""Keeping secrets out of everything that crewgate writes."""

import base64
import html
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import Any
from urllib.parse import quote, unquote

MASK = "[redacted]"

_SECRET_NAME = re.compile(
    r"(KEY(?!WORD)|TOKEN(?!S|IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK)(?!.*_ENABLED$)"
    r"|(^|_)(PAT|PASS|AUTH|DSN|COOKIE)$",
    re.IGNORECASE,
)
# A password may hold an `@`. A quotation mark ends the URL, as in JSON with no spaces.
_URL_PASSWORD = re.compile(r'://[^/@\s:"]*:([^/\s"]+)@')
_URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&#\s]+)")
_SIGNING_PARAMETER = re.compile(r"code|sig|.*signature", re.IGNORECASE)
"""What Azure Functions and signed URLs call their key."""
_WELL_KNOWN = re.compile(
    r"\b(sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|AIza[\w-]{30,}|gsk_\w{30,}"
    r"|xox[abprs]-[\w-]{20,}|A[KS]IA[A-Z0-9]{16})"
)
_ESCAPE_MARK = re.compile(r"[%\\&+]")
_SHORTEST = 6  # Masking "true" or "1" would garble a report and protect nothing.
_TELLING_PREFIX = 12


def is_secret(name: str, value: str = "") -> bool:
    """Whether a variable's name, or the look of its value, marks it as a secret."""
    return bool(_SECRET_NAME.search(name) or _in_url(value) or _WELL_KNOWN.search(value))


class Redactor:
    """Masks secrets in text: the given values, even if cut short, and API keys of known formats."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        parts = {
            part
            for secret in secrets
            for part in (secret.strip(), *secret.split("\n"))
            if len(part) >= _SHORTEST
        }
        spellings = {each for part in parts for each in _spellings(part) if len(each) >= _SHORTEST}
        self._secrets = sorted(spellings, key=len, reverse=True)
        self._numbers = [each for each in spellings if re.fullmatch(r"-?[\d.]+", each)]
        # Letters and digits are never escaped, so most secrets need no pattern.
        escapable = [part for part in parts if not (part.isascii() and part.isalnum())]
        self._patterns = [_however_escaped(p) for p in sorted(escapable, key=len, reverse=True)]

    @classmethod
    def for_environment(cls, environ: Mapping[str, str], given: Iterable[str] = ()) -> "Redactor":
        """Build a redactor for the secrets in `environ`.

        A variable that is `given` to the crew is secret whatever its name, unless it names a model.
        """
        also = {name for name in given if "MODEL" not in name}
        named = [
            value for name, value in environ.items() if name in also or _SECRET_NAME.search(name)
        ]
        in_urls = [found for value in environ.values() for found in _in_url(value)]
        return cls([*filterfalse(_is_a_path, named), *in_urls])

    def text(self, text: str) -> str:
        """Return the text with every secret masked."""
        if _ESCAPE_MARK.search(text):
            for pattern in self._patterns:
                text = pattern.sub(MASK, text)
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        if "…" in text:
            for secret in self._secrets:
                text = _mask_clipped(text, secret)
        return _WELL_KNOWN.sub(MASK, _URL_PASSWORD.sub(_mask_password, text))

    def data(self, value: Any) -> Any:
        """Redact every string and number in JSON-like data, keys included."""
        match value:
            case str():
                return self.text(value)
            case int() | float() if any(secret in str(value) for secret in self._numbers):
                return MASK
            case dict():
                return {self.data(key): self.data(item) for key, item in value.items()}
            case list() | tuple():
                return [self.data(item) for item in value]
        return value


def _in_url(value: str) -> list[str]:
    parameters = _URL_PARAMETER.findall(value)
    in_query = [
        text
        for name, text in parameters
        if _SECRET_NAME.search(name) or _SIGNING_PARAMETER.fullmatch(name)
    ]
    return _URL_PASSWORD.findall(value) + in_query


def _is_a_path(value: str) -> bool:
    """Return whether the value is the path of an existing file, as in SSH_KEY_FILE.

    Paths appear in tracebacks and should stay readable. A bare word could be a password, so it is
    not treated as a path.
    """
    return os.sep in value and os.path.exists(value)  # noqa: PTH110


def _spellings(secret: str) -> set[str]:
    """Return the forms that a secret takes in a URL, JSON, a `repr`, base64, hex or a number."""
    once = {secret, unquote(secret), repr(secret)[1:-1]}
    once |= {quote(secret, safe=safe, errors="replace") for safe in ("", "/")}
    once |= {json.dumps(secret, ensure_ascii=only)[1:-1] for only in (True, False)}
    twice = {json.dumps(spelling, ensure_ascii=False)[1:-1] for spelling in once}
    tidied = {tidy for spelling in once | twice for tidy in (spelling, " ".join(spelling.split()))}
    data = secret.encode(errors="replace")
    as_number = secret.lstrip("+0") if secret.removeprefix("+").isdecimal() else secret
    return tidied | {as_number, data.hex(), data.hex().upper(), *_in_base64(data)}


def _in_base64(secret: bytes) -> Iterator[str]:
    """Yield the secret in base64: by itself, and inside longer data such as `user:secret`.

    Base64 takes three bytes at a time, so a secret has three forms, by where in a group it starts.
    The characters at either end that also depend on its neighbours are left out of those.
    """
    forms = base64.encodebytes(secret).decode().split()
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + secret).decode()
        first, last = math.ceil(offset * 4 / 3), (offset + len(secret)) * 4 // 3
        forms += [encoded[first:last], encoded[first:], encoded[first:].rstrip("=")]
    for form in forms:
        yield from (form, form.replace("/", "\\/"), quote(form), quote(form, safe=""))
        yield form.replace("+", "-").replace("/", "_")


def _however_escaped(secret: str) -> re.Pattern[str]:
    """Match the secret with any of its punctuation escaped for a URL, JSON or HTML.

    Libraries differ in which characters they escape, and in the case of their hex digits.
    """

    def either(character: str) -> str:
        if character.isascii() and character.isalnum():
            return character
        code = ord(character)
        in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
        escapes = [in_url, rf"\\{{1,4}}u{code:04x}", f"&#x0*{code:x};", f"&#0*{code};"]
        escapes += [re.escape(html.escape(character)), *[r"\+"] * (character == " ")]
        return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,7}}{re.escape(character)})"

    return re.compile("".join(map(either, secret)))


def _mask_clipped(text: str, secret: str) -> str:
    if secret[:_TELLING_PREFIX] in text:
        for length in range(len(secret) - 1, _TELLING_PREFIX - 1, -1):
            text = text.replace(secret[:length] + "…", MASK + "…")
    return text


def _mask_password(url: re.Match[str]) -> str:
    return url[0][: url.start(1) - url.start()] + MASK + "@"
