"""The real credentials that the gateway puts in a model call, in place of a trial's placeholder."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from yarl import URL

from evaluator.gateway.messages import Headers, ProviderRequest
from evaluator.gateway.model_calls import body_fields
from evaluator.gateway.routing import KEY_HEADERS, PLACEHOLDER

_AWS_SIGNATURE_HEADERS = ("authorization", "x-amz-date", "x-amz-security-token")
_AWS_REGION = re.compile(r"Credential=[^/]*/\d+/([\w-]+)/|bedrock-runtime[\w-]*\.([\w-]+)\.")
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class Credentials(Protocol):
    """Authorises calls to one provider."""

    async def authorise(self, call: ProviderRequest, url: URL) -> tuple[URL, Headers]:
        """Return the URL and the headers to send. Raises ValueError if that cannot be done."""


@dataclass(frozen=True)
class ApiKey:
    """Replaces the placeholder with a key, or removes it if there is none.

    A key that the crew brought itself is left alone.
    """

    key: str | None = field(default=None, repr=False)

    async def authorise(self, call: ProviderRequest, url: URL) -> tuple[URL, Headers]:
        if PLACEHOLDER.search(in_query := url.query.get("key", "")):
            url = url.update_query(key=self._filled(in_query))
        headers = []
        for name, value in call.headers:
            if name.lower() not in KEY_HEADERS or not PLACEHOLDER.search(value):
                headers.append((name, value))
            elif self.key:
                headers.append((name, self._filled(value)))
        return url, tuple(headers)

    def _filled(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda _: self.key or "", text)


@dataclass(frozen=True, kw_only=True, repr=False)
class AwsCredentials:
    """Signs a call to Bedrock again with the real keys, or gives it a Bedrock API key."""

    access_key: str
    secret_key: str
    session_token: str
    api_key: str
    region: str

    @classmethod
    def for_environment(cls, environ: Mapping[str, str]) -> "AwsCredentials | None":
        """Read the variables that AWS's own clients read, or return None if they hold no keys."""
        found = cls(
            access_key=environ.get("AWS_ACCESS_KEY_ID", "").strip(),
            secret_key=environ.get("AWS_SECRET_ACCESS_KEY", "").strip(),
            session_token=environ.get("AWS_SESSION_TOKEN", "").strip(),
            api_key=environ.get("AWS_BEARER_TOKEN_BEDROCK", "").strip(),
            region=aws_region(environ),
        )
        return found if found.api_key or (found.access_key and found.secret_key) else None

    async def authorise(self, call: ProviderRequest, url: URL) -> tuple[URL, Headers]:
        kept = tuple(pair for pair in call.headers if pair[0].lower() not in _AWS_SIGNATURE_HEADERS)
        if self.api_key:
            return url, (*kept, ("Authorization", f"Bearer {self.api_key}"))
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials as Keys

        named = _AWS_REGION.search(f"{call.header('authorization')} {call.url}")
        region = (named[1] or named[2]) if named else self.region
        request = AWSRequest(call.method, str(url), dict(kept), call.body)
        keys = Keys(self.access_key, self.secret_key, self.session_token or None)
        SigV4Auth(keys, "bedrock", region).add_auth(request)
        return url, tuple(request.headers.items())


def aws_region(environ: Mapping[str, str]) -> str:
    """Return the region under any of the names that botocore and LiteLLM read."""
    names = ("AWS_DEFAULT_REGION", "AWS_REGION", "AWS_REGION_NAME")
    return next((value for name in names if (value := environ.get(name, "").strip())), "")


class GoogleCredentials:
    """Gives a call to Vertex AI an access token, which it gets with a credentials file."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._loaded: Any = None
        self._lock = asyncio.Lock()

    @property
    def project(self) -> str | None:
        """The project that the file names, if it can be read and names one."""
        try:
            fields = body_fields(Path(self.file).read_bytes())
        except OSError:
            return None
        return fields.get("project_id") or fields.get("quota_project_id")

    async def authorise(self, call: ProviderRequest, url: URL) -> tuple[URL, Headers]:
        async with self._lock:
            added = await asyncio.to_thread(self._headers, call.method, str(url))
        return url, (
            *(pair for pair in call.headers if pair[0].lower() not in added),
            *added.items(),
        )

    def _headers(self, method: str, url: str) -> dict[str, str]:
        """google-auth keeps a token until it is about to expire, and then gets another."""
        import google.auth
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.auth.transport.requests import Request

        load: Any = google.auth.load_credentials_from_file
        headers: dict[str, str] = {}
        try:
            self._loaded = self._loaded or load(self.file, scopes=[_GOOGLE_SCOPE])[0]
            self._loaded.before_request(Request(), method, url, headers)
        except GoogleAuthError as error:
            message = f"GOOGLE_APPLICATION_CREDENTIALS gave no access token: {error.args[0]}"
            is_transient = isinstance(error, TransportError) or error.retryable
            raise (ConnectionError if is_transient else ValueError)(message) from error
        return headers
