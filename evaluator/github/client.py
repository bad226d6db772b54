"""A client for GitHub's REST API that handles paging, rate limits and retries."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import requests
from pydantic import BaseModel, ValidationError

from evaluator import __version__
from evaluator.text import clip

Item = TypeVar("Item", bound=BaseModel)

_ATTEMPTS = 5
_ACTIONS_BOT = "github-actions[bot]"


class GitHubError(Exception):
    """A request to GitHub failed."""


class GitHubRefused(GitHubError):
    """GitHub rejected a request, and would reject it again if it were retried."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class GitHubUnavailable(GitHubError):
    """GitHub gave no usable reply. If the request was a write, it may still have succeeded."""


class _AlreadyCreated(Exception):
    """A POST succeeded although its reply was lost, so it must not be sent again."""


class GitHubClient:
    """Sends authenticated requests to GitHub, and retries those that fail temporarily."""

    def __init__(
        self,
        api_url: str,
        token: str,
        *,
        retry_seconds: float = 300,
        timeout: float = 20,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """`retry_seconds` limits the total time spent waiting to retry, over all requests."""
        self._api_url = api_url.rstrip("/")
        self.token = token
        self._retry_seconds_left = retry_seconds
        self._timeout = timeout
        self._sleep = sleep
        self._session = requests.Session()
        # A ~/.netrc on the runner would override a plain header, but does not override `auth`.
        self._session.auth = self._authorise
        self._session.headers.update(
            {
                "Accept": "application/vnd.github+json",
                "User-Agent": f"crewgate/{__version__}",
                "X-GitHub-Api-Version": "2022-11-28",
            }
        )

    def get(self, path: str) -> Any:
        return _json(self._send("GET", self._api_url + path))

    def find(self, path: str) -> Any:
        """Like `get`, but return None if the resource does not exist."""
        try:
            return self.get(path)
        except GitHubRefused as refusal:
            if refusal.status != 404:
                raise
            return None

    def pages(self, path: str, model: type[Item]) -> list[Item]:
        """Fetch every page of a list, and return all of its items."""
        items: list[Item] = []
        url: str | None = f"{self._api_url}{path}{'&' if '?' in path else '?'}per_page=100"
        while url:
            if not url.startswith(self._api_url + "/"):
                raise GitHubError(f"The next page is not on {self._api_url}, so it was not read")
            reply = self._send("GET", url)
            try:
                items += map(model.model_validate, _json(reply))
            except (ValidationError, TypeError):
                raise GitHubUnavailable(
                    "GitHub's reply was not the list that was asked for"
                ) from None
            url = reply.links.get("next", {}).get("url")
        return items

    def patch(self, path: str, body: dict[str, Any]) -> None:
        self._send("PATCH", self._api_url + path, body)

    def put(self, path: str, body: dict[str, Any]) -> None:
        self._send("PUT", self._api_url + path, body)

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """Send a POST that is safe to repeat. Use `create` for one that is not."""
        return _json(self._send("POST", self._api_url + path, body))

    def create(self, path: str, body: dict[str, Any], *, exists: Callable[[], bool]) -> Any:
        """Send a POST that must take effect only once, such as a new comment.

        Before each retry, `exists` is asked whether the earlier attempt succeeded after all. If it
        did, the result is None.
        """
        try:
            return _json(self._send("POST", self._api_url + path, body, exists))
        except _AlreadyCreated:
            return None

    @cached_property
    def login(self) -> str:
        """The name of the account that GitHub shows as the author of this token's writes."""
        try:
            return str(self.get("/user")["login"])
        except GitHubRefused:
            pass  # Only a person's token may read /user. An app's can ask GraphQL.
        url = self._api_url.removesuffix("/v3") + "/graphql"
        try:
            reply = _json(self._send("POST", url, {"query": "{ viewer { login } }"}))
            return str(reply["data"]["viewer"]["login"]).removesuffix("[bot]") + "[bot]"
        except (GitHubRefused, KeyError, TypeError):
            return _ACTIONS_BOT

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if not (self.token.isascii() and self.token.isprintable()):
            # Otherwise http.client raises an error that contains the token.
            raise GitHubRefused("The token contains a character that is not valid", 401)
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _send(
        self,
        method: str,
        url: str,
        body: dict[str, Any] | None = None,
        exists: Callable[[], bool] = lambda: False,
    ) -> requests.Response:
        for attempt in range(_ATTEMPTS):
            try:
                reply = self._session.request(method, url, json=body, timeout=self._timeout)
            except requests.RequestException as error:
                problem = f"GitHub could not be reached ({type(error).__name__})"
                wait = 2.0**attempt
            else:
                if reply.ok:
                    return reply
                problem, wait = _describe(reply), _wait_after(reply, attempt)
            if attempt == _ATTEMPTS - 1 or wait > self._retry_seconds_left:
                break
            self._retry_seconds_left -= wait
            self._sleep(wait)
            if exists():
                raise _AlreadyCreated
        raise GitHubUnavailable(problem)


def _wait_after(reply: requests.Response, attempt: int) -> float:
    """Return the seconds to wait before a retry. Raise `GitHubRefused` if none can help."""
    status, headers = reply.status_code, reply.headers
    if status < 500 and status not in (403, 429):
        raise GitHubRefused(_describe(reply), status)
    if (after := headers.get("retry-after", "")).isdecimal():
        return float(after)
    if status >= 500:
        return 2.0**attempt
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if status == 429 or "rate limit" in reply.text.lower():
        return 60 * 2.0**attempt
    raise GitHubRefused(_describe(reply), status)


def _describe(reply: requests.Response) -> str:
    """Describe an error reply, with the first of its `errors`: a 422's message has no detail."""
    try:
        body = reply.json()
        message = str(body["message"])
    except (ValueError, KeyError, TypeError):
        return f"GitHub answered {reply.status_code} ({reply.reason})"
    match body.get("errors"):
        case [{"message": str(detail)}, *_] | [str(detail), *_]:
            message += f": {detail}"
        case [{"field": field, "code": code}, *_]:
            message += f": {field} {code}"
    return f"GitHub answered {reply.status_code} ({clip(message)})"


def _json(reply: requests.Response) -> Any:
    try:
        return reply.json()
    except ValueError:
        raise GitHubUnavailable("GitHub's reply was not JSON") from None
