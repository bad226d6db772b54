"""From an entry of the suite's `services.postgres` to a template that the sandbox can reach."""

import contextlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import psycopg
from psycopg.conninfo import conninfo_to_dict

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.plan.model import Plan
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.state.postgres.template import TemplateDatabase
from evaluator.suite.document import read_text


@dataclass(frozen=True)
class PostgresService:
    template: TemplateDatabase
    url: str = field(repr=False)
    """The server's as the crew sees it, up to the database's name."""


@contextlib.asynccontextmanager
async def open_service(
    variable: str, plan: Plan, worker: WorkerClient, say: Callable[[str], None]
) -> AsyncIterator[PostgresService]:
    settings = plan.suite.settings.services.postgres[variable]
    seeds = [(file, _seed(plan, file)) for file in settings.seed]
    async with contextlib.AsyncExitStack() as stack:
        if settings.image:
            from evaluator.sandbox.docker.postgres import serve_postgres

            server = serve_postgres(settings.image, plan.environ, say)
            template = TemplateDatabase(await stack.enter_async_context(server), variable)
        else:
            template = TemplateDatabase(_running_server(plan, settings.server or ""), variable)
            stack.push_async_callback(template.remove, say)
        address = await template.create(superuser=bool(settings.image))
        for file, script in seeds:
            await template.seed(file, script)
        login, port = f"{template.role}:{template.password}", await worker.tunnel(*address)
        yield PostgresService(template, f"{settings.scheme}://{login}@127.0.0.1:{port}/")


def _seed(plan: Plan, file: str) -> str:
    """It is read on our side, and an error may quote it, so it must be the project's own."""
    path = plan.suite.folder / file
    if not path.resolve().is_relative_to(plan.project.root.resolve()):
        raise CannotEvaluate(f"The seed {file} is outside the project. Move it in.")
    try:
        return read_text(path)
    except BadUsage as unreadable:
        raise CannotEvaluate(f"The seed {file} cannot be read: {unreadable}") from None


def _running_server(plan: Plan, name: str) -> str:
    if not (url := plan.environ.get(name)):
        raise CannotEvaluate(
            f"The suite's `services` names the server {name}, but crewgate was given no value. "
            "Set it in the workflow's `env`, or in a .env file beside the suite."
        )
    # No library's message about a malformed URL is shown: it would quote part of the password.
    with contextlib.suppress(psycopg.Error):
        parts = conninfo_to_dict(url)
        if re.fullmatch(r"[^/@]+ [\d,]*", f"{parts.get('host', '')} {parts.get('port', '')}"):
            return url
    raise CannotEvaluate(
        f"{name} must be a URL such as postgresql://user@localhost:5432/postgres, with any "
        "password percent-encoded. It needs a host, as a Unix socket cannot reach the sandbox."
    )
