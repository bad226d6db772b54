"""Chooses what to install for `sandbox.written_for_crewai`, and advises on when to set it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import pins
from evaluator.project.dependencies.model import Dependencies, read_toml
from evaluator.project.frameworks import CREWAI
from evaluator.project.outline import OldForm
from evaluator.suite.additions import suite_lines

# The oldest supported release is the nearest to the one that the code was written for.
_NEAREST = f"crewai=={CREWAI.oldest}.*"
_LAST_PYTHON = "3.12"
# Old releases installed these, so projects import them without declaring them.
_CAME_WITH_CREWAI = ("langchain-community", "langchain-openai", "setuptools")
# Later releases of these dropped names that old projects use.
_CEILINGS = ("langchain<0.4", "langchain-community<0.3.17", "setuptools<81")


class TooOldCrewAI(CannotEvaluate):
    """The project pins a CrewAI that cannot be observed. `release` is the newest that it allows."""

    def __init__(self, pin: str, ranges: Iterable[SpecifierSet]) -> None:
        self.release = _newest_allowed(ranges)
        advice = _advice(self.release) if self.release else pins.unpinning_advice(())
        super().__init__(
            f"The project asks for {pin}, and crewgate supports {CREWAI.oldest} and later. {advice}"
        )


def _advice(release: str) -> str:
    """Return the advice to test code that was written for this release on a supported one."""
    return (
        f"To test the code as it is on CrewAI {CREWAI.oldest}, add this to the suite:"
        + suite_lines("sandbox", {"written_for_crewai": release})
    )


def old_code_advice(form: OldForm | None, found: Dependencies, suite_dir: Path) -> str | None:
    """Advise on old code whose project allows an old CrewAI, but would be given a new one."""
    if form is None or found.locked or _conflicting_pin(found, form.release):
        return None
    return (
        f"{os.path.relpath(form.file, suite_dir)} has {form.what}, as code for CrewAI "
        f"{form.release} did. crewgate found no pin on such a release, so it installs one that "
        f"refuses it. Update the code, or pin CrewAI. {_advice(form.release)}"
    )


def _conflicting_pin(found: Dependencies, release: str) -> Requirement | None:
    own = [line for line in found.constraints if line != CREWAI.minimum_requirement]
    named = pins.named(replace(found, constraints=own), "crewai")
    certain = (needed for needed in named if not needed.marker)
    return next((needed for needed in certain if not _allows(needed.specifier, release)), None)


def _newest_allowed(ranges: Iterable[SpecifierSet]) -> str | None:
    """Return the newest `0.N` before the supported releases that is in all of these ranges."""
    allowed = SpecifierSet(",".join(map(str, ranges)))
    minors = reversed(range(Version(str(CREWAI.oldest)).minor))
    return next((f"0.{minor}" for minor in minors if _allows(allowed, f"0.{minor}")), None)


def install_nearest_release(found: Dependencies, written_for: str) -> None:
    """Replace the project's pins with the oldest supported CrewAI, and libraries of its time.

    The project must allow the release that the suite names. Otherwise the suite would go on
    testing an old CrewAI after the project had moved to a new one.
    """
    if needed := _conflicting_pin(found, written_for):
        raise _other_release(written_for, needed.specifier, found.origin)
    pins.remove_pins(found)
    found.requirements += ["crewai", *_CAME_WITH_CREWAI]
    found.constraints += [_NEAREST, *_CEILINGS]
    found.origin += f" (on CrewAI {CREWAI.oldest}, with its pins ignored)"
    if Version(found.python.preferred) > Version(_LAST_PYTHON):
        found.python = replace(
            found.python, specifier=f"=={_LAST_PYTHON}.*", preferred=_LAST_PYTHON
        )
    found.python = replace(found.python, specifier=f"{found.python.specifier},<3.13")


def check_lock_allows(lock: Path, written_for: str, suite_dir: Path) -> None:
    """Raise an error if a lock has a supported CrewAI, which trials should use instead."""
    supported = Requirement(CREWAI.minimum_requirement).specifier
    for package in read_toml(lock).get("package", []):
        if package["name"] == "crewai" and supported.contains(package.get("version", "0"), True):
            pin = SpecifierSet(f"=={package['version']}")
            raise _other_release(written_for, pin, os.path.relpath(lock, suite_dir))


def _other_release(written_for: str, pin: SpecifierSet, origin: str) -> CannotEvaluate:
    return CannotEvaluate(
        f"`sandbox.written_for_crewai` is {written_for}, but the project asks for "
        f"`crewai{pin}` in {origin}. Remove that line from the suite."
    )


def _allows(allowed: SpecifierSet, release: str) -> bool:
    """Return whether a release, or any of its patches, is in the range."""
    minor = ".".join(release.split(".")[:2])
    return any(f"{minor}.{patch}" in allowed for patch in range(40))
