"""Starts or connects to a server under `services.postgres`, and seeds its template database."""

import contextlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import psycopg
from psycopg.conninfo import conninfo_to_dict

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.plan import Plan
from evaluator.sandbox.worker_client import WorkerClient
from evaluator.state.postgres.template import TemplateDatabase
from evaluator.suite.document import read_text


@dataclass(frozen=True)
class PostgresService:
    """A seeded template database, and the address at which the sandbox reaches its server."""

    template: TemplateDatabase
    url: str = field(repr=False)
    """The server's URL as the crew sees it, without the name of a database."""


@contextlib.asynccontextmanager
async def open_service(
    variable: str, plan: Plan, worker: WorkerClient, say: Callable[[str], None]
) -> AsyncIterator[PostgresService]:
    """Prepare the service for one variable, and clean it up when the block ends."""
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
    """Read a seed file. It must be inside the project, because an error may quote its text."""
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
    # The library's message about a malformed URL is hidden, as it may quote the password.
    with contextlib.suppress(psycopg.Error):
        parts = conninfo_to_dict(url)
        if re.fullmatch(r"[^/@]+ [\d,]*", f"{parts.get('host', '')} {parts.get('port', '')}"):
            return url
    raise CannotEvaluate(
        f"{name} must be a URL such as postgresql://user@localhost:5432/postgres, with any "
        "password percent-encoded. It needs a host, as a Unix socket cannot reach the sandbox."
    )
