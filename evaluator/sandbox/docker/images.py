"""Builds and caches the crew's image and its volume of packages. The project is in neither."""

import contextlib
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from docker import APIClient
from docker.errors import APIError, DockerException, NotFound
from docker.types import Mount
from uv import find_uv_bin

from evaluator.errors import CannotEvaluate
from evaluator.sandbox import access
from evaluator.sandbox.docker import package_archive, volumes
from evaluator.sandbox.docker.container import VOLUME, DockerContainer, container
from evaluator.sandbox.docker.engine import explain_errors, in_thread
from evaluator.sandbox.recipe import InstallRecipe, InstallStage, make_recipe
from evaluator.sandbox.spec import SandboxSpec

REPOSITORY = "crewgate-environment"
ENVIRONMENT = f"{volumes.MOUNT_POINT}/environment"
KEPT = 10
_REPLACED_SECONDS = 3600
"""How long an image is safe after its build, even if another build has taken its tag."""

# Podman lists a local tag with a registry in front of it.
_LOCAL_REGISTRY = re.compile(r"^(docker\.io/library|localhost)/")
_DOWNLOADS = f"{volumes.MOUNT_POINT}/downloads"  # Beside the packages, uv links and need not copy.
_EARLIER_STAGE = f"{VOLUME}/earlier"
_VARIABLES = {
    "HOME": f"{VOLUME}/home",
    "VIRTUAL_ENV": ENVIRONMENT,
    "UV_CACHE_DIR": _DOWNLOADS,
    "UV_LINK_MODE": "hardlink",
    "UV_PYTHON_INSTALL_DIR": f"{volumes.MOUNT_POINT}/python",
    "DEBIAN_FRONTEND": "noninteractive",
}
_ACTIVATED = ("sh", "-c", f'PATH={ENVIRONMENT}/bin:{VOLUME}/uv/bin:$PATH; exec "$@"', "sh")
# Our own uv is copied in. Where it cannot run (a Mac's, say), pip fetches one that can.
_GET_UV = """mkdir -p "$HOME"; uv --version >/dev/null 2>&1 || {
rm -rf uv; python3 -m pip install --quiet --target uv --find-links wheels "$@"; }"""
_APT = """apt-get update -qq && apt-get install -qq --no-install-recommends "$@" &&
rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb"""
# The official images strip the standard library's bytecode, and trials may not write it.
_COMPILE_LIBRARY = """import compileall, re, sysconfig
skipped = re.compile('/(tests?|site-packages)/')
compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, rx=skipped, workers=0)"""


@dataclass(frozen=True)
class CrewImage:
    """An image in which to run the crew, with the volume of its packages if crewgate built it."""

    details: dict[str, Any]
    packages: str | None = None

    def mounts(self, target: str = volumes.MOUNT_POINT) -> list[Mount]:
        """Return the read-only mounts that a container of this image needs."""
        return [volumes.read_only(self.packages, target)] if self.packages else []


async def build_image(api: APIClient, spec: SandboxSpec, say: Callable[[str], None]) -> CrewImage:
    """Return the project's image, building only the stages that are not cached."""
    recipe = make_recipe(spec)
    base = spec.options.base_image or spec.settings.base_image
    image = CrewImage(await fetch(api, base or f"python:{recipe.python.preferred}-slim", say))
    key, system = image.details["Id"], _system_commands(spec, recipe)
    for stage in recipe.stages:
        key = stage.key(key, recipe.sources, repr([system, recipe.create(ENVIRONMENT)]))
        if not (built := await in_thread(_find_built, api, key)):
            say(stage.title)
            build = _StageBuild(api=api, spec=spec, recipe=recipe, stage=stage, key=key, say=say)
            try:
                built = await build.on_top_of(image)
            except CannotEvaluate:
                await in_thread(volumes.remove_unused, api, REPOSITORY)
                raise
        image = built
    return image


def _find_built(api: APIClient, key: str) -> CrewImage | None:
    if not mark_used(api, f"{REPOSITORY}:{key}", key):
        return None
    details = _inspect(api, f"{REPOSITORY}:{key}")
    packages = volumes.volume_of(api, details)
    return CrewImage(details, packages) if packages else None


async def fetch(api: APIClient, name: str, say: Callable[[str], None]) -> dict[str, Any]:
    """Return the image's details, pulling it only if the engine does not have it."""
    with explain_errors(
        f"get the image {name}", "Check its name, or choose one that the engine has."
    ):
        with contextlib.suppress(NotFound):
            return await in_thread(_inspect, api, name)
        say(f"Pulling {name}")
        for event in await in_thread(lambda: list(api.pull(name, stream=True, decode=True))):
            if "error" in event:
                raise DockerException(event["error"])
        return await in_thread(_inspect, api, name)


def _inspect(api: APIClient, name: str) -> dict[str, Any]:
    return dict(api.inspect_image(name))  # type: ignore[no-untyped-call]


def _system_commands(spec: SandboxSpec, recipe: InstallRecipe) -> list[tuple[str, ...]]:
    commands: list[tuple[str, ...]] = []
    if spec.settings.system_packages:
        commands.append(("sh", "-c", _APT, "sh", *spec.settings.system_packages))
    if recipe.needs_git:
        commands.append(("sh", "-c", f"command -v git || {{ {_APT}; }}", "sh", "git"))
    return commands


@dataclass(frozen=True, kw_only=True)
class _StageBuild:
    """Installs in a container and commits it, since `docker build` cannot take a secret safely."""

    api: APIClient
    spec: SandboxSpec
    recipe: InstallRecipe
    stage: InstallStage
    key: str
    say: Callable[[str], None]

    async def on_top_of(self, base: CrewImage) -> CrewImage:
        """Build the stage on the base image, or on the image of the stage before it."""
        api, volume = self.api, volumes.new_volume(REPOSITORY)
        mounts, network = [volume, *base.mounts(_EARLIER_STAGE)], self.spec.options.build_network
        async with container(api, base.details["Id"], "0:0", *mounts, network_mode=network) as box:
            certificates = {"ca.pem": self._certificates} if self._certificates else {}
            await box.put({**self.stage.files, **certificates})
            if base.packages:
                await self._install(box, ("cp", "-a", f"{_EARLIER_STAGE}/.", volumes.MOUNT_POINT))
            else:
                await self._first_stage(box)
            label = f"LABEL {volumes.IMAGE_LABEL}={volume['Source']} {volumes.owned_by(REPOSITORY)}"
            # A paused container would not notice that we had gone.
            made = await in_thread(
                api.commit, box.name, REPOSITORY, self.key, pause=False, changes=label
            )
        return CrewImage(await in_thread(_inspect, api, made["Id"]), volume["Source"])

    async def _first_stage(self, box: DockerContainer) -> None:
        """Only this stage goes into the package cache, since none of the project's code runs."""
        cache = self.spec.package_cache
        if cache and package_archive.is_private(self.spec, self.stage):
            self.say("They are not cached between jobs, as some may be private.")
            cache = None
        await self._run(box, *_system_commands(self.spec, self.recipe))
        if not (cache and await package_archive.restore(box, cache, self.key, self.say)):
            await self._install(box, self.recipe.create(ENVIRONMENT))
        await self._run(box, ("python", "-c", _COMPILE_LIBRARY))
        if cache:
            await package_archive.save(box, cache, self.key, self.say)

    async def _install(self, box: DockerContainer, make_environment: tuple[str, ...]) -> None:
        if uv := own_uv():
            await box.put({"uv/bin/uv": uv})
        offline = self.spec.options.wheels and not self.spec.options.index_url
        wanted = ["--no-index", "uv"] if offline else [f"uv<={version('uv')}"]
        await self._run(box, ("sh", "-c", _GET_UV, "sh", *wanted))
        await self._run(box, make_environment, *self.stage.commands, ("rm", "-rf", _DOWNLOADS))

    async def _run(self, box: DockerContainer, *commands: tuple[str, ...]) -> None:
        variables = _VARIABLES | self.stage.variables
        if self._certificates:
            variables |= dict.fromkeys(access.CERTIFICATE_VARIABLES, f"{VOLUME}/ca.pem")
        for command in commands:
            if (log := await box.run([*_ACTIVATED, *command], variables)) is not None:
                raise self.recipe.failure(command, self.spec.redact(log))

    @cached_property
    def _certificates(self) -> bytes | None:
        return access.certificates(self.spec)


def own_uv() -> Path | None:
    """Return crewgate's own uv binary if it can run in a Linux container."""
    return Path(find_uv_bin()) if sys.platform == "linux" else None


def mark_used(api: APIClient, image: str, key: str) -> bool:
    """Tag the image to mark it as recently used, and return whether it exists.

    The time of tagging is the only date that an engine lets us set. The containerd store ignores a
    tag that it already has, so there the oldest image is pruned first.
    """
    try:
        return bool(api.tag(image, REPOSITORY, key))
    except NotFound:
        return False


def prune(api: APIClient, room_for: int = 0) -> None:
    """Remove all but the most recently used images. The engine refuses to remove one in use."""
    kept = KEPT - room_for
    with contextlib.suppress(APIError):  # Another run may be pruning too.
        listed = api.images(REPOSITORY)
        images = [_inspect(api, image["Id"]) for image in listed] if len(listed) > kept else []
        images.sort(key=lambda image: (image.get("Metadata") or {}).get("LastTagTime", ""))
        for tag in (tag for image in images[:-kept] for tag in image["RepoTags"] or ()):
            if _LOCAL_REGISTRY.sub("", tag).startswith(f"{REPOSITORY}:"):
                with contextlib.suppress(APIError):
                    api.remove_image(tag)


def remove_replaced(api: APIClient) -> None:
    """Remove the images that have lost their tag to a later build of the same packages."""
    for image in api.images(filters={"dangling": True, "label": volumes.owned_by(REPOSITORY)}):
        if image["Created"] < time.time() - _REPLACED_SECONDS:
            with contextlib.suppress(APIError):  # It is in use, or another run is removing it.
                api.remove_image(image["Id"])
