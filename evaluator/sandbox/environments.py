"""Builds the local sandbox's virtual environments with uv, and caches them between runs."""

import asyncio
import contextlib
import fcntl
import os
import platform
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import IO

from uv import find_uv_bin

from evaluator.errors import CannotEvaluate
from evaluator.options import cache_dir
from evaluator.sandbox import access
from evaluator.sandbox.logs import LogTail
from evaluator.sandbox.recipe import InstallRecipe, make_recipe
from evaluator.sandbox.snapshot import write_folder
from evaluator.sandbox.spec import SandboxSpec

KEPT = 10

_READY = "crewgate-ready"  # Written last. Its date is when the environment was last used.
_INHERITED = (
    *("HOME", "TMPDIR", "LANG", "NETRC", "SSH_AUTH_SOCK", "SSL_CERT_DIR", "PYENV_ROOT"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "UV_CACHE_DIR", "UV_OFFLINE"),
    *("UV_PYTHON_INSTALL_DIR", "UV_KEYRING_PROVIDER", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS"),
)


@contextlib.asynccontextmanager
async def environment(spec: SandboxSpec, say: Callable[[str], None]) -> AsyncIterator[Path]:
    """Yield the Python of the project's environment, locked so that no other run removes it."""
    recipe = make_recipe(spec)
    keys = [stage.key() for stage in recipe.stages[1:]]
    key = recipe.stages[0].key(platform.machine(), recipe.python.specifier, recipe.sources, *keys)
    folder = cache_dir() / "environments" / key
    with _lock_file(folder) as lock:
        # Using the environment takes a shared lock, and building it takes an exclusive one.
        while not (_try_lock(lock, fcntl.LOCK_SH) and _is_ready(folder)):
            if _try_lock(lock, fcntl.LOCK_EX) and not _is_ready(folder):
                await _build(spec, recipe, folder, lock, say)
            else:
                fcntl.flock(lock, fcntl.LOCK_UN)
                await asyncio.sleep(0.2)
        (folder / _READY).touch()
        _prune(folder.parent)
        yield folder / "bin" / "python"


def _lock_file(folder: Path) -> IO[str]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        return folder.with_suffix(".lock").open("a+")
    except OSError as error:
        raise CannotEvaluate(
            f"Cannot write to {folder.parent}: {error.strerror}. Set CREWGATE_CACHE_DIR."
        ) from error


def _try_lock(lock: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _is_ready(folder: Path) -> bool:
    """Check the interpreter too: it is a link, which breaks if its Python is uninstalled."""
    return (folder / _READY).exists() and (folder / "bin" / "python").exists()


async def _build(
    spec: SandboxSpec,
    recipe: InstallRecipe,
    folder: Path,
    lock: IO[str],
    say: Callable[[str], None],
) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for stage in recipe.stages:
        say(stage.title)
        with tempfile.TemporaryDirectory(prefix="crewgate-", ignore_cleanup_errors=True) as name:
            write_folder(stage.files, Path(name))
            variables = _variables(spec, folder, Path(name)) | stage.variables
            for command in [*([] if folder.exists() else [recipe.create(folder)]), *stage.commands]:
                if (log := await _run(command, name, variables, lock)) is not None:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise recipe.failure(command, spec.redact(log))
    (folder / _READY).touch()


def _variables(spec: SandboxSpec, folder: Path, scratch: Path) -> dict[str, str]:
    variables = {name: spec.environ[name] for name in _INHERITED if name in spec.environ}
    if certificates := access.certificates(spec):
        (scratch / "ca.pem").write_bytes(certificates)
        variables |= dict.fromkeys(access.CERTIFICATE_VARIABLES, str(scratch / "ca.pem"))
    # pyenv's shims hide every version but the active one from uv.
    pyenv = Path(variables.get("PYENV_ROOT") or Path(variables.get("HOME", "/"), ".pyenv"))
    path = [
        folder / "bin",
        spec.environ.get("PATH", os.defpath),
        *sorted(pyenv.glob("versions/3*/bin")),
    ]
    return variables | {"PATH": os.pathsep.join(map(str, path)), "VIRTUAL_ENV": str(folder)}


async def _run(
    command: tuple[str, ...], folder: str, variables: dict[str, str], lock: IO[str]
) -> str | None:
    """Run a uv command, and return its log if it fails."""
    process = await asyncio.create_subprocess_exec(
        find_uv_bin(),
        *command[1:],
        cwd=folder,
        env=variables,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
        pass_fds=[lock.fileno()],  # If we are killed, the lock lasts as long as uv is writing.
    )
    assert process.stdout is not None
    log = LogTail()
    try:
        await log.drain(process.stdout)
        return log.text if await process.wait() else None
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise


def _prune(cache: Path) -> None:
    folders = sorted((path for path in cache.iterdir() if path.is_dir()), key=_last_used)
    for folder in folders[:-KEPT]:
        with _lock_file(folder) as lock:
            if _try_lock(lock, fcntl.LOCK_EX):
                (folder / _READY).unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)


def _last_used(folder: Path) -> float:
    try:
        return (folder / _READY).stat().st_mtime
    except OSError:
        return 0
