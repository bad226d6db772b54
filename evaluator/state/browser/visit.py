"""Opens one page, waits until it has filled in, and reads it. All that it says is untrusted."""

import asyncio
import base64
import contextlib
import time
from collections.abc import Mapping
from importlib.resources import files

from playwright.async_api import Error, Page, Route
from pydantic import Field, ValidationError
from yarl import URL

from evaluator.checks.state.readings import PageView, StateReading
from evaluator.secrets import Redactor
from evaluator.state.browser.activity import PageActivity, PageFault
from evaluator.state.browser.proxy import PageProxy
from evaluator.text import clip
from evaluator.worker.readings.common import CannotReadState

_VISIBLE_TEXT = (files(__package__) / "visible_text.js").read_text(encoding="utf-8")
_OPEN_SHADOW_TREES = """{
  const attach = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return attach.call(this, { ...options, mode: "open" });
  };
}"""
_SCROLL_TO_FIRST = """([first]) => first?.scrollIntoView({
  block: first.scrollHeight < innerHeight ? "center" : "start",
  behavior: "instant",
})"""
_NAVIGATED = "context was destroyed"
_CLOSED_TREE = "the page has a closed shadow tree. Declare it with `shadowrootmode=open`"
_WHOLE_PAGE = ":root"
_PICTURES = "img, image, canvas, video, iframe, object, embed"
_NO_BACKGROUNDS = "*, ::before, ::after { background-image: none !important }"

_CLOCK_JUMPS_MS = (500, 500, 1_000, 3_000, 5_000, 10_000, 10_000)
"""The page's clock is moved on by these, so that what a timer would show is not waited for."""
_STILL_SECONDS, _LIVE_STILL_SECONDS = 0.2, 3
_SCREENSHOT_SECONDS = 15
_MOST_CHARACTERS = 2**20
_KEPT = {"shown", "hidden", "all_text", "unread", "is_live"}


class _Sight(PageView):
    """What `visible_text.js` returns."""

    text: str = Field(max_length=_MOST_CHARACTERS)
    all_text: str = Field(max_length=_MOST_CHARACTERS)
    is_busy: bool


class PageVisit:
    """One reading of one page."""

    def __init__(self, page: Page, proxy: PageProxy, url: URL, selector: str | None) -> None:
        self._page, self._url, self._selector = page, url, selector or _WHOLE_PAGE
        self._activity = PageActivity(page, proxy)
        self._is_busy = False

    async def read(
        self, headers: Mapping[str, str], seconds: float, redactor: Redactor
    ) -> StateReading:
        """Return what the page shows or why it could not be read, with a screenshot either way."""
        reading, view, fault = StateReading(), PageView(), None
        try:
            async with asyncio.timeout(seconds):
                await self._open(headers)
                sight = await self._settled_sight()
                await self._ensure_it_is_the_page()
                closed_tree = await self._describe_closed_tree()
            reading.text, view = sight.text, PageView(**sight.model_dump(include=_KEPT))
            view.is_live |= self._activity.is_live
            view.unread = view.unread or self._activity.missing_data or closed_tree
        except TimeoutError:
            fault = self._unsettled(seconds)
        except PageFault as found:
            fault = found
        except Error as error:
            fault = self._activity.fault or PageFault(describe_browser_error(error), None)
        if fault:
            reading.broken, reading.likely_cause = str(fault), fault.likely_cause
        reading.code, reading.page = self._activity.status, view
        try:
            async with asyncio.timeout(_SCREENSHOT_SECONDS if reading.code else 0):
                view.screenshot = await self._screenshot(redactor)
        except (CannotReadState, PageFault) as why:
            view.no_screenshot = str(why)
        except (Error, TimeoutError):
            view.no_screenshot = "the page did not respond"
        return reading

    async def _open(self, headers: Mapping[str, str]) -> None:
        origin, sent = self._url.origin(), {name.lower(): value for name, value in headers.items()}
        # A browser sends the cookies that it holds, and ignores a header of that name.
        cookies = (each.strip().partition("=") for each in sent.pop("cookie", "").split(";"))
        await self._page.context.add_cookies(
            [{"name": key, "value": value, "url": str(origin)} for key, _, value in cookies if key]
        )

        async def with_headers(route: Route) -> None:
            with contextlib.suppress(Error):  # The page has closed meanwhile.
                await route.continue_(headers=route.request.headers | sent)

        if sent:
            await self._page.route(f"{origin}/**", with_headers)
        await self._page.add_init_script(_OPEN_SHADOW_TREES)
        await self._page.clock.install()
        await self._page.goto(str(self._url), wait_until="domcontentloaded")

    async def _settled_sight(self) -> _Sight:
        """Read the page once its requests have ended, its timers have run and its text is still."""
        activity = self._activity
        for milliseconds in _CLOCK_JUMPS_MS:
            await activity.idle()
            try:
                await self._page.clock.fast_forward(milliseconds)
            except Error as error:
                if _NAVIGATED not in error.message:
                    activity.script_failed(error.message.removeprefix("Clock.fast_forward: "))
        last, since = None, time.monotonic()
        while not activity.fault:
            await activity.idle()
            sight = await self._look(self._selector)
            self._is_busy = bool(sight and sight.is_busy)
            is_live = activity.is_live or (sight and sight.is_live)
            needed = _LIVE_STILL_SECONDS if is_live else _STILL_SECONDS
            if not sight or sight != last or sight.is_busy:
                last, since = sight, time.monotonic()
            elif time.monotonic() - since >= needed and not (activity.awaited or activity.fault):
                return sight
            await asyncio.sleep(_STILL_SECONDS)
        raise activity.fault

    async def _ensure_it_is_the_page(self) -> None:
        """Refuse a blank page or another one, such as a login form, where any ban would hold."""
        asked, now = self._url, URL(self._page.url, encoded=True)
        if not (
            (now.port, now.path.rstrip("/")) == (asked.port, asked.path.rstrip("/"))
            and set(asked.query.items()) <= set(now.query.items())
            and asked.fragment in ("", now.fragment)
        ):
            raise PageFault(
                f"it led to {clip(now.path, 100)}, at another address. Give the address at which "
                "it ends, or sign in with `headers`",
                "suite",
            )
        if not ((whole := await self._look(_WHOLE_PAGE)) and whole.text):
            raise PageFault("it is blank", "app")

    async def _look(self, selector: str) -> _Sight | None:
        """Return what the selector's element shows, or None if the page is being replaced."""
        try:
            seen = await self._page.locator(selector).evaluate_all(_VISIBLE_TEXT)
            return _Sight.model_validate(seen)
        except ValidationError:
            raise PageFault("its text is over 1 MB, or could not be made out", "suite") from None
        except Error as error:
            if _NAVIGATED in error.message:
                return None
            raise

    async def _describe_closed_tree(self) -> str | None:
        """Say so if the HTML declares a closed shadow tree, whose text no script can read."""
        tools = await self._page.context.new_cdp_session(self._page)
        snapshot = await tools.send("DOMSnapshot.captureSnapshot", {"computedStyles": []})
        kinds = {
            snapshot["strings"][kind]
            for document in snapshot["documents"]
            for kind in document["nodes"].get("shadowRootType", {}).get("value", ())
        }
        return _CLOSED_TREE if "closed" in kinds else None

    def _unsettled(self, seconds: float) -> PageFault:
        """A page that only fails to respond is not blamed, since the machine may be too busy."""
        if path := self._activity.awaited:
            state = f"still waiting for {path}"
        else:
            state = "still loading" if self._is_busy else "still changing, or did not respond"
        why = f"after {seconds:g} s it was {state}. Raise `timeout_seconds`, or mend the page"
        is_the_apps = (path or self._is_busy) and not self._activity.awaits_another_host
        return PageFault(why, "app" if is_the_apps else None)

    async def _screenshot(self, redactor: Redactor) -> str:
        """Return a PNG in base64. Pixels cannot be redacted, so all that it shows must be read."""
        page = self._page
        with contextlib.suppress(Error):  # The selector may be the very thing that is wrong.
            await page.locator(self._selector).evaluate_all(_SCROLL_TO_FIRST)
        await self._ensure_no_secret(redactor)
        if await self._describe_closed_tree():
            raise CannotReadState("a closed shadow tree could not be searched for secrets")
        image = await page.screenshot(
            mask=[page.locator(_PICTURES)], mask_color="#d0d4da", style=_NO_BACKGROUNDS
        )
        await self._ensure_no_secret(redactor)
        return base64.b64encode(image).decode()

    async def _ensure_no_secret(self, redactor: Redactor) -> None:
        if not ((sight := await self._look(_WHOLE_PAGE)) and sight.shown == 1):
            raise CannotReadState("the page could not be searched for secrets")
        for text in (sight.text, sight.all_text, "".join(sight.all_text.split())):
            if redactor.text(text) != text:
                raise CannotReadState("the page shows a secret")


def describe_browser_error(error: Error) -> str:
    """Return the first line of one of Playwright's errors, as a clause."""
    said = error.message.partition("\n")[0]
    return f"the browser said: {clip(said.partition(': ')[2] or said, 300)}"
