"""Gives each trial its own databases and apps, and reads the state that the trial leaves behind."""

import asyncio
import contextlib
import functools
import importlib.util
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from evaluator.checks.state import StateCheck
from evaluator.checks.state.readings import StateReading
from evaluator.deferred_packages import ensure_installed
from evaluator.errors import CannotEvaluate
from evaluator.plan import Plan, PlannedCase
from evaluator.project.files import project_files
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.secrets import Redactor
from evaluator.state.apps import TrialApps
from evaluator.state.inspector import TrialInspector
from evaluator.state.reader import StateReader

if TYPE_CHECKING:
    from evaluator.state.browser.reader import PageReader
    from evaluator.state.postgres.service import PostgresService

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_SQLITE_HEADER = b"SQLite format 3\0"


class TrialServices:
    """The databases and state checks of one trial."""

    def __init__(
        self,
        checks: Sequence[StateCheck],
        reader: StateReader,
        env: dict[str, str],
        *,
        apps_may_have_old_rows: bool = False,
    ) -> None:
        self.env, self._reader = env, reader
        self._apps_may_have_old_rows = apps_may_have_old_rows
        self._checks: dict[str, list[StateCheck]] = {}
        # Pages and then commands go last, since either may itself write to a database.
        for check in sorted(checks, key=lambda check: (bool(check.command), bool(check.page))):
            self._checks.setdefault(check.reading_key, []).append(check)
        self._inherited: dict[str, StateReading] = {}
        """The rows that each query gave on a SQLite file that came with the project."""
        self._from_apps: dict[str, StateReading] = {}
        """What the apps gave before the crew ran, if they may have read it from such a file."""

    async def mark_inherited(self, inspector: TrialInspector) -> None:
        """Record what queries find in the project's own SQLite files. Call this before `setup`."""
        for key, checks in self._checks.items():
            if checks[0].sqlite and checks[0].query:
                reading = await self._reader.read(_with_longest_timeout(checks), inspector)
                if reading.rows:
                    self._inherited[key] = reading

    async def mark(self, inspector: TrialInspector) -> None:
        """Record the starting state. Call this after the case's `setup` and before the crew."""
        for key, checks in self._checks.items() if self._apps_may_have_old_rows else ():
            if self._reader.reads_an_app(checks[0]) and not all(c.allow_existing for c in checks):
                check = _with_longest_timeout(checks)
                self._from_apps[key] = await self._reader.read(check, inspector)
        for key, inherited in list(self._inherited.items()):
            check = _with_longest_timeout(self._checks[key])
            if await self._reader.read(check, inspector) != inherited:
                del self._inherited[key]
        for checks in self._checks.values():
            if checks[0].unchanged:
                await self._reader.mark(_with_longest_timeout(checks), inspector)

    async def read(self, inspector: TrialInspector) -> dict[str, Any]:
        """Read the state after the crew has run, and return the trace's `readings`.

        Checks that wait go first, so that the other checks see a late write too.
        """
        began = time.monotonic()
        readings: dict[str, StateReading] = {}
        held: dict[str, list[StateCheck]] = {}  # The bans that no reading has broken so far.

        async def look(key: str) -> bool:
            """Take one reading, and return whether it needs to be taken again."""
            waited, checks = round(time.monotonic() - began, 2), self._checks[key]
            reading = await self._reader.read(_with_longest_timeout(checks), inspector)
            is_old = reading == self._inherited.get(key)
            details = {"of": checks[0].subject, "waited": waited, "predates_trial": is_old}
            if (before := self._from_apps.get(key)) and before.code == reading.code:
                details["text_before"] = before.text
            readings[key] = reading.model_copy(update=details)
            held[key] = [c for c in held.get(key, checks) if c.is_a_ban_that_holds(readings[key])]
            return bool(held[key]) or any(check.waits_after(readings[key]) for check in checks)

        waiting = [
            key for key, checks in self._checks.items() if any(c.within_seconds for c in checks)
        ]
        pause = _FIRST_PAUSE
        while waiting := [key for key in waiting if await look(key)]:
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        for key, checks in self._checks.items():
            if checks[0].unchanged or not all(check.within_seconds for check in checks):
                await look(key)
        return {key: reading.model_dump(exclude_defaults=True) for key, reading in readings.items()}


def _with_longest_timeout(checks: Sequence[StateCheck]) -> StateCheck:
    return max(checks, key=lambda check: check.timeout_seconds)


class ServicePool:
    """The run's seeded services, from which each trial gets its own databases."""

    def __init__(
        self, plan: Plan, services: Mapping[str, "PostgresService"], pages: "PageReader | None"
    ) -> None:
        self._plan, self._services, self._pages = plan, services, pages
        self._apps = plan.suite.settings.services.apps
        self._apps_may_have_old_rows = bool(self._apps) and _has_sqlite_file(plan)

    @contextlib.asynccontextmanager
    async def lease(self, planned: PlannedCase, apps: TrialApps) -> AsyncIterator[TrialServices]:
        """Create one trial's databases, and drop them when the block ends."""
        async with contextlib.AsyncExitStack() as stack:
            databases = {
                variable: await stack.enter_async_context(service.template.clone())
                for variable, service in self._services.items()
            }
            env = {name: self._services[name].url + db.name for name, db in databases.items()}
            read_page = functools.partial(self._pages.read, apps=apps) if self._pages else None
            reader = StateReader(self._plan, databases, read_page, self._apps)
            checks, has_old_rows = _state_checks(planned), self._apps_may_have_old_rows
            yield TrialServices(checks, reader, env, apps_may_have_old_rows=has_old_rows)


def _has_sqlite_file(plan: Plan) -> bool:
    """Return whether each trial's copy of the project starts with a SQLite file, of any name."""
    root = plan.project.root
    for name in project_files(root, exclude=[plan.options.out]):
        with contextlib.suppress(OSError), (root / name).open("rb") as file:
            if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                return True
    return False


def _state_checks(planned: PlannedCase) -> list[StateCheck]:
    return [each.check for each in planned.expect if isinstance(each.check, StateCheck)]


@contextlib.asynccontextmanager
async def open_service_pool(
    plan: Plan, worker: WorkerClient, redactor: Redactor, say: Callable[[str], None]
) -> AsyncIterator[ServicePool]:
    """Start the suite's databases and the browser. Leaves nothing behind, even when cancelled."""
    async with contextlib.AsyncExitStack() as stack:
        services = {}
        for variable in plan.suite.settings.services.postgres:
            ensure_installed("psycopg")
            from evaluator.state.postgres.service import open_service

            service = open_service(variable, plan, worker, say)
            services[variable] = await stack.enter_async_context(service)
        pages = None
        if any(check.page for planned in plan.selected for check in _state_checks(planned)):
            pages = await stack.enter_async_context(_open_pages(plan, worker, redactor, say))
        yield ServicePool(plan, services, pages)


@contextlib.asynccontextmanager
async def _open_pages(
    plan: Plan, worker: WorkerClient, redactor: Redactor, say: Callable[[str], None]
) -> AsyncIterator["PageReader"]:
    ensure_installed("playwright")
    if not importlib.util.find_spec("playwright"):
        raise CannotEvaluate(
            "A `page` check needs Playwright. Install crewgate as `crewgate[browser]`. It goes in "
            "crewgate's own environment, and not in the crew's."
        )
    from evaluator.state.browser.chromium import open_browser
    from evaluator.state.browser.reader import PageReader

    async with open_browser(plan.environ, say) as browser:
        yield PageReader(plan, worker, browser, redactor)
