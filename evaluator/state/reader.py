"""Takes one reading for a `state` check: from PostgreSQL, the browser or the sandbox."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from evaluator.checks.state import StateCheck
from evaluator.checks.state.changes import DatabaseSnapshot, diff_databases
from evaluator.checks.state.parameters import backtick_identifiers
from evaluator.checks.state.readings import StateReading
from evaluator.plan import Plan
from evaluator.state.inspector import CannotInspect, TrialInspector
from evaluator.worker.readings.common import CannotReadState

if TYPE_CHECKING:
    from evaluator.state.postgres.database import TrialDatabase

Seen = TypeVar("Seen", StateReading, DatabaseSnapshot)
ReadPage = Callable[[StateCheck], Awaitable[StateReading]]

# The worker enforces the timeout itself. This margin is for a worker that hangs or starts late.
_GRACE_SECONDS = 30


class StateReader:
    """Reads the databases, files, URLs, pages and commands that one trial's state checks name."""

    def __init__(
        self,
        plan: Plan,
        databases: Mapping[str, "TrialDatabase"],
        read_page: ReadPage | None = None,
        apps: Collection[str] = (),
    ) -> None:
        self._plan, self._databases, self._read_page = plan, databases, read_page
        self._apps = apps
        self._before: dict[str, DatabaseSnapshot] = {}

    def reads_an_app(self, check: StateCheck) -> bool:
        """Return whether the check's page or URL is served by one of the trial's own apps."""
        return check.url_variable in self._apps

    async def mark(self, check: StateCheck, inspector: TrialInspector) -> None:
        """Take the snapshot with which an `unchanged` check will later compare its database."""
        self._before[check.reading_key] = await self._look(DatabaseSnapshot, check, inspector)

    async def read(self, check: StateCheck, inspector: TrialInspector) -> StateReading:
        """Read what the check names. For `unchanged`, return the changes since `mark`."""
        if check.page:
            assert self._read_page, "a run with a `page` check has a browser"
            return await self._read_page(check)
        if not check.unchanged:
            reading = await self._look(StateReading, check, inspector)
            if self.reads_an_app(check) and (reading.code or 0) >= 500:
                reading.likely_cause = "app"
            return reading
        before, after = (
            self._before[check.reading_key],
            await self._look(DatabaseSnapshot, check, inspector),
        )
        if broken := before.broken or after.broken:
            return StateReading(broken=broken)
        return (
            StateReading(missing=True)
            if after.missing
            else StateReading(changes=diff_databases(before, after))
        )

    async def _look(self, kind: type[Seen], check: StateCheck, inspector: TrialInspector) -> Seen:
        try:
            return kind.model_validate(await self._fetch(check, inspector))
        except (CannotReadState, CannotInspect) as why:
            return kind(broken=str(why)[:1].lower() + str(why)[1:])
        except ValidationError:
            return kind(broken="the sandbox sent a damaged reading")

    async def _fetch(self, check: StateCheck, inspector: TrialInspector) -> dict[str, Any]:
        if check.postgres and check.query:
            database = self._databases[check.postgres]
            return await database.query(check.query, check.parameters, check.timeout_seconds)
        if check.postgres:
            return await self._databases[check.postgres].dump(check.timeout_seconds)
        call, arguments = self._call(check)
        return await inspector.ask(call, check.timeout_seconds + _GRACE_SECONDS, **arguments)

    def _call(self, check: StateCheck) -> tuple[str, dict[str, Any]]:
        name = check.sqlite or check.file or "."
        path = self._plan.in_project(name)
        file = {"path": path, "as_written": name, "working_directory": self._plan.working_directory}
        given = {"parameters": check.parameters, "seconds": check.timeout_seconds}
        if check.unchanged:
            return "sqlite_dump", {**file, "seconds": check.timeout_seconds}
        if check.query:
            return "sqlite_query", {**file, "sql": backtick_identifiers(check.query), **given}
        if check.http:
            return "http", {"url": check.http, "headers": check.headers, **given}
        if check.command:
            return "command", {"line": check.command, "folder": path, **given}
        return "file", file
