"""Carries a volume of packages from one CI job to another, as a tar archive.

An archive is named `KEY-VERSIONS.DIGEST.tar`, after the cache key of the build, the versions that
were installed, and its own SHA-256. The host chooses that name, so a build cannot pass its result
off as that of other dependencies.
"""

import asyncio
import hashlib
import re
import tarfile
from collections.abc import Callable
from pathlib import Path

from docker.errors import DockerException

from evaluator.sandbox.docker.container import DockerContainer
from evaluator.sandbox.docker.engine import in_thread
from evaluator.sandbox.docker.volumes import MOUNT_POINT
from evaluator.sandbox.recipe import InstallStage
from evaluator.sandbox.spec import PackageCache, SandboxSpec
from evaluator.secrets import is_secret

_LOGIN_IN_URL = re.compile(r"://[^/\s]*@")
_TOKEN_IN_PATH = re.compile(r"://\S*/(?![a-z]*/)[A-Za-z0-9]{16,}/")
"""Some private indexes take a token as part of the path, where it looks like no word."""
_EMPTY_THE_VOLUME = ("sh", "-c", 'cd "$1" && rm -rf ./* ./.[!.]* ./..?*', "sh", MOUNT_POINT)


def is_private(spec: SandboxSpec, stage: InstallStage) -> bool:
    """Return whether the stage is given a credential, or wheels from the runner's disk.

    A fork can read the cache, and must get neither those nor the packages that they give access to.
    """
    texts = [
        *stage.variables.values(),
        *(argument for command in stage.commands for argument in command),
        *(content.decode() for content in stage.files.values() if isinstance(content, bytes)),
    ]
    return (
        bool(spec.settings.build_env)
        or any(isinstance(content, Path) for content in stage.files.values())
        or any(is_secret(name) or name.endswith("_USERNAME") for name in stage.variables)
        or any(map(_TOKEN_IN_PATH.search, stage.variables.values()))
        or any(_LOGIN_IN_URL.search(text) or is_secret("", text) for text in texts)
    )


async def restore(
    builder: DockerContainer, cache: PackageCache, key: str, say: Callable[[str], None]
) -> bool:
    """Fill the builder's empty volume from the cache, or leave it empty and return False."""
    if cache.on_saved or not (archive := next(cache.folder.glob(f"{key}-*.*.tar"), None)):
        return False
    say("Unpacking them from the default branch's cache")
    digest, failure = await asyncio.gather(
        in_thread(_sha256, archive), in_thread(_upload, builder, archive), return_exceptions=True
    )
    if failure is None and archive.name.endswith(f".{digest}.tar"):
        return True
    say("The cached packages could not be read, so they are installed afresh.")
    if (log := await builder.run(_EMPTY_THE_VOLUME, {})) is not None:
        raise DockerException(log)
    return False


async def save(
    builder: DockerContainer, cache: PackageCache, key: str, say: Callable[[str], None]
) -> None:
    """Write the builder's volume to the cache, if this job fills it and has not yet done so."""
    if not cache.on_saved or any(cache.folder.glob("*")):
        return
    try:
        cache.on_saved(await in_thread(_download, builder, cache.folder, key))
    except (DockerException, OSError, tarfile.TarError) as error:
        say(f"The packages could not be kept for pull requests: {error}")


def _sha256(archive: Path) -> str:
    with archive.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _upload(builder: DockerContainer, archive: Path) -> None:
    with archive.open("rb") as file:
        blocks = iter(lambda: file.read(1024 * 1024), b"")  # A file would be sent 16 KB at a time.
        builder.api.put_archive(builder.name, MOUNT_POINT, blocks)


def _download(builder: DockerContainer, folder: Path, key: str) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / "partial"
    try:
        with partial.open("wb") as file:
            file.writelines(builder.api.get_archive(builder.name, f"{MOUNT_POINT}/.")[0])
        name = f"{key}-{_versions(partial)}"
        partial.rename(folder / f"{name}.{_sha256(partial)}.tar")
    finally:
        partial.unlink(missing_ok=True)
    return name


def _versions(archive: Path) -> str:
    """Return a digest that stays the same until another version or commit is installed."""
    found = []
    with tarfile.open(archive) as members:
        for member in members:
            if member.name.endswith(".dist-info"):
                found.append(member.name)
            elif member.name.endswith(".dist-info/direct_url.json") and member.isfile():
                found.append(repr(members.extractfile(member).read(4096)))  # type: ignore[union-attr]
    return hashlib.sha256(repr(sorted(found)).encode()).hexdigest()[:12]
