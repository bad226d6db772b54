"""Connects to a Docker Engine, and calls its blocking SDK from asyncio."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import ParamSpec, TypeVar

import docker
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.errors import APIError, DockerException, TLSParameterError
from requests.exceptions import ReadTimeout, SSLError

from evaluator.errors import CannotEvaluate
from evaluator.text import clip

LABEL = "crewgate"

P = ParamSpec("P")
T = TypeVar("T")

_ANSWER_SECONDS = 90  # An engine keeps everyone waiting while it removes a large image.
_CALL_SECONDS = 1800  # Saving a layer of some gigabytes is one call.


@dataclass(frozen=True, kw_only=True)
class DockerEngine:
    """A connection to a Docker Engine, with the engine's version and resources."""

    api: docker.APIClient
    version: str
    memory: int
    cpus: int
    enforces_limits: bool


class EngineUnavailable(Exception):
    """No usable Docker Engine was found. The message is a clause, to follow "because"."""


def connect(environ: Mapping[str, str]) -> DockerEngine:
    """Connect to the engine that the environment names. Raises EngineUnavailable."""
    if environ.get("DOCKER_HOST", "").startswith(("ssh:", "npipe:")):
        raise EngineUnavailable("crewgate reaches an engine only over a Unix socket or TCP")
    try:
        with _client(environ, DEFAULT_DOCKER_API_VERSION) as first:
            api = _client(environ, first.version(api_version=False)["ApiVersion"])
        info = api.info()
    except ReadTimeout as error:
        # Not NoEngine: a busy moment must not move the crew out of its container.
        raise CannotEvaluate(
            f"The Docker Engine is there, but said nothing for {_ANSWER_SECONDS} s. "
            "Try again, restart it, or use --sandbox local."
        ) from error
    except (SSLError, TLSParameterError) as error:
        raise EngineUnavailable(
            "TLS to the Docker Engine failed with DOCKER_CERT_PATH's files"
        ) from error
    except (DockerException, OSError) as error:
        if "Permission denied" in str(error):
            raise EngineUnavailable("this user may not open the Docker Engine's socket") from error
        where = f" at {environ['DOCKER_HOST']}" if environ.get("DOCKER_HOST") else ""
        raise EngineUnavailable(f"no Docker Engine answers{where}") from error
    if info["OSType"] != "linux":
        raise EngineUnavailable("the Docker Engine does not run Linux containers")
    api.timeout = _CALL_SECONDS
    return DockerEngine(
        api=api,
        version=info["ServerVersion"],
        memory=info["MemTotal"],
        cpus=info["NCPU"],
        enforces_limits=bool(info.get("MemoryLimit") and info.get("PidsLimit")),
    )


def _client(environ: Mapping[str, str], version: str) -> docker.APIClient:
    api = docker.from_env(environment=dict(environ), version=version, timeout=_ANSWER_SECONDS).api
    api.trust_env = False  # Or REQUESTS_CA_BUNDLE would displace the engine's own authority.
    return api


def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    """Like `asyncio.to_thread`, except that a cancelled run does not wait for it to return."""
    future: concurrent.futures.Future[T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


@contextlib.contextmanager
def explain_errors(doing: str, remedy: str = "") -> Iterator[None]:
    """Turn the SDK's errors into CannotEvaluate, saying what Docker was asked to do."""
    try:
        yield
    except (DockerException, OSError) as error:  # Those of `requests` are among them.
        said = error.explanation if isinstance(error, APIError) else error
        cause = clip(str(said), 400).rstrip(".")
        raise CannotEvaluate(f"Docker could not {doing}: {cause}. {remedy}".strip()) from error
