"""Takes the readings for one trial's `page` checks."""

import contextlib

from playwright.async_api import Error
from yarl import URL

from evaluator.checks.state import StateCheck
from evaluator.checks.state.readings import StateReading
from evaluator.plan import Plan
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.secrets import Redactor
from evaluator.state.apps import TrialApps
from evaluator.state.browser.chromium import RunBrowser
from evaluator.state.browser.proxy import PageProxy
from evaluator.state.browser.visit import PageVisit, describe_browser_error
from evaluator.worker.hosts import HostRules
from evaluator.worker.readings.common import CannotReadState, fill_in, quote_url


class PageReader:
    """Connects the run's browser to a trial's apps in the sandbox, for one reading at a time."""

    def __init__(
        self, plan: Plan, worker: WorkerClient, browser: RunBrowser, redactor: Redactor
    ) -> None:
        self._worker, self._browser, self._redactor = worker, browser, redactor
        self._rules = HostRules(plan.suite.settings.hosts)

    async def read(self, check: StateCheck, apps: TrialApps) -> StateReading:
        """Return what the check's page shows, with the last output of its app."""
        try:
            reading = await self._visit(check, apps)
        except CannotReadState as why:
            reading = StateReading(broken=str(why))
        except Error as error:
            reading = StateReading(broken=describe_browser_error(error))
        return reading.model_copy(update={"log": await apps.output(check.url_variable or "")})

    async def _visit(self, check: StateCheck, apps: TrialApps) -> StateReading:
        address = quote_url(fill_in(check.page or "", check.parameters, apps.variables))
        headers = {k: fill_in(v, {}, apps.variables).strip() for k, v in check.headers.items()}
        async with contextlib.AsyncExitStack() as stack:
            tunnel = self._worker.reverse_tunnel
            tunnels = {
                port: await stack.enter_async_context(tunnel("127.0.0.1", port))
                for port in apps.ports.values()
            }
            proxy = PageProxy(tunnels, self._rules)
            opening = self._browser.open_page(await stack.enter_async_context(proxy.serve()))
            page = await stack.enter_async_context(opening)
            visit = PageVisit(page, proxy, URL(address, encoded=True), check.selector)
            return await visit.read(headers, check.timeout_seconds, self._redactor)
