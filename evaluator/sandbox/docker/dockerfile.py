"""Builds the sandbox's image from the user's own Dockerfile."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import DockerException
from docker.types import CancellableStream
from docker.utils.build import exclude_paths
from requests import Response

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.project.dependencies.model import read_text
from evaluator.project.files import project_files
from evaluator.sandbox import access
from evaluator.sandbox.docker.engine import explain_errors, in_thread
from evaluator.sandbox.docker.images import mark_used
from evaluator.sandbox.logs import LogTail, last_lines
from evaluator.sandbox.snapshot import FileSet, file_content, write_archive
from evaluator.sandbox.spec import SandboxSpec

_NAME = ".crewgate.Dockerfile"
_REMEDY = "If it needs BuildKit, build it yourself and name the result in `sandbox.image`."


async def build_dockerfile(
    api: APIClient, spec: SandboxSpec, name: str, say: Callable[[str], None]
) -> str:
    """Build the Dockerfile that the suite names, and return the image's id."""
    file = spec.suite_dir / name
    context = spec.suite_dir / spec.settings.context if spec.settings.context else file.parent
    if not file.is_file() or not context.is_dir():
        missing = context if file.is_file() else file
        raise BadUsage(f"{missing} does not exist. Paths under `sandbox` start from the suite.")
    files = {**_context(context.resolve(), spec), _NAME: read_text(file).encode()}
    say(f"Building {name}")
    with explain_errors(f"build {name}", _REMEDY), _disconnect_on_exit(api):
        image = await in_thread(_build, api, spec, files)
    await in_thread(
        mark_used, api, image, image.removeprefix("sha256:")[:24]
    )  # So that it is pruned.
    return image


def _context(folder: Path, spec: SandboxSpec) -> FileSet:
    ignore = folder / ".dockerignore"
    lines = [line.strip() for line in read_text(ignore).split("\n")] if ignore.is_file() else []
    allowed = exclude_paths(str(folder), [line for line in lines if line[:1] not in ("", "#")])
    paths = project_files(folder, exclude=spec.left_out)
    return {path.as_posix(): file_content(folder / path) for path in paths if str(path) in allowed}


@contextlib.contextmanager
def _disconnect_on_exit(api: APIClient) -> Iterator[None]:
    """Close the build's connection on the way out, which is the only way to cancel a build."""
    responses: list[Response] = []
    api.hooks["response"].append(lambda response, **_: responses.append(response))
    try:
        yield
    finally:
        api.hooks["response"].pop()
        for response in responses:
            with contextlib.suppress(DockerException, OSError, AttributeError):
                CancellableStream(iter(()), response).close()


def _build(api: APIClient, spec: SandboxSpec, files: FileSet) -> str:
    log, image = LogTail(), ""
    with tempfile.TemporaryFile() as archive:
        write_archive(files, archive)
        events: Iterator[dict[str, Any]] = api.build(
            fileobj=archive,
            custom_context=True,
            dockerfile=_NAME,
            decode=True,
            rm=True,
            forcerm=True,
            network_mode=spec.options.build_network,
            buildargs=access.proxies(spec),  # Docker keeps these out of an image's history.
        )
        for event in events:
            log.add(event.get("stream", "").encode())
            image = event.get("aux", {}).get("ID", image)
            if "error" in event:
                summary = f"Docker could not build {spec.settings.dockerfile}: {event['error']}."
                raise CannotEvaluate(spec.redact(f"{summary} {_REMEDY}\n\n{last_lines(log.text)}"))
    return image
