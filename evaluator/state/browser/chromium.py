"""Finds Chromium, and keeps one running for the pages of a run."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path

from playwright.async_api import Browser, BrowserType, Error, Page, async_playwright

from evaluator.deferred_packages import install_browser
from evaluator.errors import CannotEvaluate
from evaluator.text import clip

# Chrome comes first, because on Ubuntu it is the one that AppArmor allows to use its sandbox.
_PROGRAMS = (
    *("google-chrome", "google-chrome-stable", "chromium", "chromium-browser"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
# These close the two ways in which a page could send something without using its proxy.
_ARGUMENTS = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
_PAGES_AT_ONCE = 4
_CLOSING_SECONDS = 3


class RunBrowser:
    """The run's browser, in which each reading gets a page with no cookies, cache or storage."""

    def __init__(
        self, chromium: BrowserType, program: str, home: str, say: Callable[[str], None]
    ) -> None:
        self._chromium, self._program, self._home, self._say = chromium, program, home, say
        self._browser: Browser | None = None
        self._launching = asyncio.Lock()
        self._room = asyncio.Semaphore(_PAGES_AT_ONCE)

    @contextlib.asynccontextmanager
    async def open_page(self, proxy: str) -> AsyncIterator[Page]:
        """Yield a page whose every connection goes to that proxy."""
        async with self._room:
            context = await (await self.running()).new_context(
                # Chromium would otherwise connect to loopback addresses by itself.
                proxy={"server": proxy, "bypass": "<-loopback>"},
                viewport={"width": 1280, "height": 800},
                locale="en-US",
                timezone_id="UTC",
                accept_downloads=False,
                service_workers="block",
            )
            try:
                context.set_default_timeout(0)  # A reading has one timeout for all of its steps.
                yield await context.new_page()
            finally:
                with contextlib.suppress(Exception):  # The browser may have died with the page.
                    await asyncio.wait_for(context.close(), _CLOSING_SECONDS)

    async def running(self) -> Browser:
        """Return the browser, and start it first if it has not started or has crashed."""
        async with self._launching:
            if not (self._browser and self._browser.is_connected()):
                self._browser = await self._launch()
            return self._browser

    async def _launch(self) -> Browser:
        if os.getuid():  # Chromium refuses to use its sandbox as root.
            with contextlib.suppress(Error):
                return await self._start(sandboxed=True)
        try:
            browser = await self._start(sandboxed=False)
        except Error as error:
            raise CannotEvaluate(
                f"A `page` check needs a browser, and {self._program} did not start. Install it "
                f"again, with the libraries that it needs. {clip(error.message, 400)}"
            ) from None
        self._say("Chromium cannot use its own sandbox here, so open only pages that you trust.")
        return browser

    async def _start(self, *, sandboxed: bool) -> Browser:
        return await self._chromium.launch(
            executable_path=self._program,
            args=_ARGUMENTS,
            chromium_sandbox=sandboxed,
            env={"HOME": self._home, "PATH": os.defpath},  # Our own variables hold the keys.
            handle_sigint=False,
        )


@contextlib.asynccontextmanager
async def open_browser(
    environ: Mapping[str, str], say: Callable[[str], None]
) -> AsyncIterator[RunBrowser]:
    """Start the browser, or raise CannotEvaluate before any trial has been paid for."""
    with tempfile.TemporaryDirectory(prefix="crewgate-", ignore_cleanup_errors=True) as home:
        async with async_playwright() as playwright:  # It closes the browser, even if we die.
            program = _find_program(playwright.chromium, environ)
            browser = RunBrowser(playwright.chromium, program, home, say)
            say(f"Browser: {program}, version {(await browser.running()).version}.")
            yield browser


def _find_program(chromium: BrowserType, environ: Mapping[str, str]) -> str:
    for name in _PROGRAMS:
        if found := shutil.which(name, path=environ.get("PATH")):
            return found
    if not Path(chromium.executable_path).exists():
        install_browser()
    if not Path(chromium.executable_path).exists():
        raise CannotEvaluate(
            "A `page` check needs a browser, and none was found. Put `google-chrome` or `chromium` "
            "on the PATH, or run `playwright install --with-deps chromium`."
        )
    return chromium.executable_path
