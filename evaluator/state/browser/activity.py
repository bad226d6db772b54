"""Follows a page's requests and errors, to know when it has finished and whether it worked."""

import asyncio
import contextlib

from playwright.async_api import ConsoleMessage, Page, Request, Response
from yarl import URL

from evaluator.checks.state.page import NOT_THERE
from evaluator.checks.state.readings import LikelyCause
from evaluator.state.browser.proxy import PageProxy
from evaluator.text import clip, printable, quote
from evaluator.worker.hosts import host_label

_DATA = ("xhr", "fetch")
_SHAPES_THE_TEXT = ("document", "script", "stylesheet", *_DATA)
_POLL_SECONDS = 0.03


class PageFault(Exception):
    """Something that went wrong, after which a page proves nothing. The message is a clause."""

    def __init__(self, why: str, likely_cause: LikelyCause | None) -> None:
        """`likely_cause` is None if the fault lies outside the trial, such as in another host."""
        super().__init__(why)
        self.likely_cause = likely_cause


class PageActivity:
    """What a page is waiting for, and what has gone wrong in it."""

    def __init__(self, page: Page, proxy: PageProxy) -> None:
        self._page, self._proxy = page, proxy
        self._pending: set[Request] = set()
        self.status: int | None = None
        """The HTTP status of the page itself."""
        self.fault: PageFault | None = None
        """The first thing that went wrong."""
        self.missing_data: str | None = None
        """A clause about data that the page asked for and did not get, which may be as intended."""
        self.is_live = False
        """Whether the page can be sent more to show without making a request."""
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", lambda request: self._pending.discard(request))
        page.on("requestfailed", self._on_failure)
        page.on("pageerror", lambda error: self.script_failed(error.message))
        page.on("console", self._on_console)
        page.on("websocket", lambda _: self._on_stream())
        page.on("worker", lambda _: self._on_stream())

    @property
    def awaited(self) -> str | None:
        """The path of a request that has not been answered, if there is one."""
        return min(map(_path, self._pending), default=None)

    @property
    def awaits_another_host(self) -> bool:
        return not all(self._proxy.is_app(*_server(request)) for request in self._pending)

    async def idle(self) -> None:
        """Wait until no request is on its way, or until something has gone wrong."""
        await asyncio.sleep(_POLL_SECONDS)
        while self._pending and not self.fault:
            await asyncio.sleep(_POLL_SECONDS)

    def script_failed(self, message: str) -> None:
        said = quote(printable(message).partition("\n")[0])
        self._note_fault(f"one of its scripts raised {said}", "app")

    def _note_fault(self, why: str, likely_cause: LikelyCause | None) -> None:
        self.fault = self.fault or PageFault(why, likely_cause)

    def _on_console(self, message: ConsoleMessage) -> None:
        # Playwright's clock runs the page's timers, and only logs what one of them raises.
        if message.type == "error" and "_callFirstTimer" in message.text:
            self.script_failed(message.text)

    def _on_stream(self) -> None:
        self.is_live = True

    def _on_request(self, request: Request) -> None:
        if request.resource_type == "eventsource":
            self._on_stream()
        elif request.resource_type in _SHAPES_THE_TEXT:
            if self._is_the_page(request):  # The requests of the page before it will never end.
                self._pending.clear()
            self._pending.add(request)

    def _on_response(self, response: Response) -> None:
        request, status = response.request, response.status
        if self._is_the_page(request):
            self.status = status
        if status < 400 or request.resource_type not in (*_SHAPES_THE_TEXT, "eventsource"):
            return
        answer = f"{'it' if self._is_the_page(request) else _path(request)} answered {status}"
        if status in NOT_THERE and request.resource_type in _DATA:
            self.missing_data = f"{answer}. Test for text that must be there, with no ban"
        elif not self._proxy.is_app(*_server(request)):
            self._note_fault(f"{answer}, at {host_label(*_server(request))}", None)
        elif status in (401, 403):
            self._note_fault(f"{answer}. Sign in with `headers`", "suite")
        else:
            self._note_fault(answer, "app")

    def _on_failure(self, request: Request) -> None:
        self._pending.discard(request)
        server = _server(request)
        if request.resource_type not in _SHAPES_THE_TEXT or self._proxy.is_done_without(*server):
            return
        if request.failure != "net::ERR_ABORTED":
            if refusal := server[0] and self._proxy.why_refused(*server):
                self._note_fault(refusal, "suite")
            failure = f"{_path(request)} did not load ({request.failure})"
            self._note_fault(failure, "app" if self._proxy.is_app(*server) else None)
        elif request.resource_type in _DATA and not request.existing_response:
            self.missing_data = f"the page gave up on {_path(request)}. Add a test with no ban"

    def _is_the_page(self, request: Request) -> bool:
        with contextlib.suppress(Exception):  # A request may outlive its frame, or precede it.
            return request.is_navigation_request() and request.frame == self._page.main_frame
        return False


def _server(request: Request) -> tuple[str, int]:
    url = URL(request.url, encoded=True)
    return url.raw_host or "", url.port or 0


def _path(request: Request) -> str:
    """Name a request without its query, which may hold a credential."""
    return clip(URL(request.url, encoded=True).raw_path, 100)
