"""The suite's `sandbox` section."""

import re
from collections.abc import Callable
from typing import Annotated, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, Field, model_validator

from evaluator.schema import NonBlankText, SuiteSection, TextList
from evaluator.suite.quarantine import Day
from evaluator.text import listing, quote

_BUILD_KEYS = (
    "python_version",
    "requirements",
    "extras",
    "groups",
    "packages",
    "ignore_pins",
    "released_before",
    "written_for_crewai",
    "system_packages",
    "base_image",
    "build_env",
)


def _each(pattern: str, kind: str) -> Callable[[tuple[str, ...]], tuple[str, ...]]:
    def validate(names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not re.fullmatch(pattern, name):
                raise ValueError(f"{quote(name)} is not {kind}. Give one name for each list item.")
        return names

    return validate


def _requirements(lines: tuple[str, ...]) -> tuple[str, ...]:
    for line in lines:
        try:
            Requirement(line)
        except InvalidRequirement:
            raise ValueError(f"{quote(line)} is not a requirement like `pandas>=2`.") from None
    return lines


def _version(version: str) -> str:
    if not re.fullmatch(r"3\.1[0-3](\.\d+)?", version):
        raise ValueError(f"CrewAI runs on Python 3.10, 3.11, 3.12 and 3.13, not {quote(version)}.")
    return version


def _old_release(version: str) -> str:
    if not re.fullmatch(r"0\.\d\d?(\.\d+)?", version):
        raise ValueError(f"{quote(version)} is not a release of CrewAI before 0.100, like `0.28`.")
    return version


_Names = Annotated[TextList, AfterValidator(_each(r"\w[\w.-]*", "a name"))]


class SandboxSettings(SuiteSection):
    """How the crew's environment is built, and what it may use."""

    trial_memory_mb: int = Field(default=2048, gt=0)
    """A trial that grows past this is stopped, and fails."""

    memory_mb: int | None = Field(default=None, ge=64)
    """The container's memory, for all trials together. By default, three quarters of what the
    engine has. Docker only."""

    cpus: float | None = Field(default=None, ge=0.01)
    """How many processors the container may keep busy. By default, all. Docker only."""

    processes: int = Field(default=4096, ge=16)
    """How many processes and threads the container may hold. Docker only."""

    working_directory: NonBlankText | None = None
    """The folder that the crew runs in, from the suite's folder. By default, the one that declares
    its dependencies."""

    python_version: Annotated[NonBlankText, AfterValidator(_version)] | None = None
    """The Python version, 3.10 to 3.13. By default, what `.python-version` and `requires-python`
    ask for."""

    requirements: TextList = ()
    """Requirements files to install, in place of the dependencies that crewgate would find. It
    may instead name one `pyproject.toml`, whose lock is then used too."""

    extras: _Names = ()
    """Optional dependencies of the project to install too."""

    groups: _Names = ()
    """Dependency groups to install too. By default none are installed, not even `dev`."""

    packages: Annotated[TextList, AfterValidator(_requirements)] = ()
    """More Python packages, such as those that only your checks import."""

    ignore_pins: bool = False
    """Install the packages that the project declares, but ignore its lock and its version pins.
    Give any versions that you want under `packages`."""

    released_before: Day | None = None
    """Install only versions that were released before this day, such as `2025-06-01`. That gives a
    project with no lock the libraries that it was written for."""

    written_for_crewai: Annotated[NonBlankText, AfterValidator(_old_release)] | None = None
    """The release before 0.100 that the code was written for. The project's pins are then ignored,
    and it runs on CrewAI 0.100, which is made to accept that release's API."""

    system_packages: Annotated[
        TextList, AfterValidator(_each(r"[a-z0-9][\w.+:=~-]*", "a Debian package"))
    ] = ()
    """Packages to install with `apt-get`. Docker only."""

    build_env: Annotated[TextList, AfterValidator(_each(r"[A-Za-z_]\w*", "a variable's name"))] = ()
    """Variables that installing needs, such as a token that a requirements file names. They
    reach neither the image nor the crew."""

    base_image: NonBlankText | None = None
    """The image to install into. By default, `python:3.x-slim`. Docker only."""

    image: NonBlankText | None = None
    """An image whose `python` already has the dependencies. Nothing is installed. Needs Docker."""

    dockerfile: NonBlankText | None = None
    """A Dockerfile that builds such an image. Needs Docker."""

    context: NonBlankText | None = None
    """The folder that `dockerfile` copies from. By default, the one that it is in."""

    @model_validator(mode="after")
    def _one_way_to_build(self) -> Self:
        given = [key for key in ("image", "dockerfile", *_BUILD_KEYS) if getattr(self, key)]
        if len(given) > 1 and given[0] not in _BUILD_KEYS:
            unused = listing(f"`{key}`" for key in given[1:])
            raise ValueError(
                f"`{given[0]}` supplies the whole environment, so {unused} would have no effect. "
                "Keep one or the other."
            )
        if self.context and not self.dockerfile:
            raise ValueError("`context` is the folder for a `dockerfile`, and there is none.")
        return self
