"""Turns the log of a failed build into a message that names the cause and a remedy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies.pins import unpinning_advice
from evaluator.project.frameworks import CREWAI
from evaluator.sandbox.logs import last_lines
from evaluator.suite.additions import suite_lines
from evaluator.suite.sandbox import SandboxSettings
from evaluator.text import clip, listing

_CANNOT = "Cannot build the crew's environment"
# Each is a pattern in the log, the cause and the remedy. The first match is used.
_PROBLEMS_OF_THE_MACHINE = (
    (r"No space left on device", "the disk is full", "Free some space."),
    (
        r"No interpreter found|No download found|python-build-standalone",
        "the project asks for Python {python}, which is not installed and could not be downloaded",
        "Install it, choose a base image that has it, or set `sandbox.python_version`.",
    ),
    (
        r"invalid peer certificate|CERTIFICATE_VERIFY_FAILED",
        "a server's certificate is not trusted",
        "Give your company's certificate authority with --ca-bundle.",
    ),
    (
        r"401 Unauthorized|403 Forbidden|authentication credentials",
        "the package index refused the credentials",
        "Put valid ones in --index-url, or in UV_INDEX_<NAME>_USERNAME and _PASSWORD.",
    ),
    (
        r"dns error|tcp connect error|error sending request|Temporary failure resolving",
        "the package index cannot be reached",
        "Try --index-url for a mirror, --build-network host, or --wheels to install offline.",
    ),
    (
        r"is missing an upload date|has no publish time",
        "the package index does not say when its files were released",
        "Give --index-url one that does, or remove `sandbox.released_before`.",
    ),
    (
        r"provided package locations|index lookups were disabled",
        "a package is missing from the folder of wheels",
        "Add it, or give --index-url as well.",
    ),
    (
        r"Unable to locate package (\S+)|Package '(\S+)' has no installation candidate",
        "apt has no package `{named}`",
        "Give its Debian name in `sandbox.system_packages`.",
    ),
    (
        r"apt-get: (?:command )?not found",
        "a system package could not be installed",
        "`sandbox.system_packages` needs a base image with apt-get.",
    ),
)
_COMPILER = r"'[\w/.-]*(?:cc|\+\+|clang)'"
# Each is a pattern in the log, what the build lacks, and the Debian packages that supply it.
_MISSING_BUILD_TOOLS = (
    (
        rf"command {_COMPILER} failed: No such file|No such file or directory: {_COMPILER}"
        r"|Unsupported compiler|Unknown compiler|No CMAKE_\w+_COMPILER|CMAKE_\w+_COMPILER not set",
        "a C compiler",
        ("build-essential",),
    ),
    (r"Python\.h: No such file", "Python's C headers", ("build-essential", "python3-dev")),
    (r"pg_config executable not found", "PostgreSQL's headers", ("build-essential", "libpq-dev")),
    (
        r"MYSQLCLIENT_CFLAGS|mysql_config not found",
        "MySQL's headers",
        ("build-essential", "pkg-config", "default-libmysqlclient-dev"),
    ),
    (r"portaudio\.h: No such file", "PortAudio's headers", ("build-essential", "portaudio19-dev")),
)
_BUILDING = re.compile(r"Failed to (?:download and )?build `([^`]+)`")
_ABSENT = re.compile(r"there is no version of (\S+)|(\S+) was not found in the package registry")
_ONLY_OTHERS = re.compile(r"only \S+ is available|only the following versions of")
_HEADLINES = (
    r"(?s)Because .*?(?=\n\s*\n|\Z)",
    r"(?m)^\s*(\w[\w.]*(?:Error|Exception)\b.*)",
    r"(?m)(?:×|^error:) (.*)",
)


@dataclass(frozen=True, kw_only=True)
class BuildFacts:
    """What a message about a failed build needs to know besides the log."""

    python: str
    origin: str
    """The files that the dependencies came from."""
    locked: bool = False
    pinned: bool = False
    """Whether the project restricts any version, so that `sandbox.ignore_pins` could help."""
    framework_pins: Sequence[str] = ()
    """The exact framework versions that the project asks for, which a remedy should keep."""
    choice: str = ""
    """Why these files were used, if the project has others."""
    settings: SandboxSettings = field(default_factory=SandboxSettings)


def build_failure(log: str, facts: BuildFacts) -> CannotEvaluate:
    """Return the error for a failed build: the cause, the remedy and the end of the log."""
    log = re.sub(r"warning: Requirements file .* does not contain any dependencies", "", log)
    flat = " ".join(log.replace("│", " ").split())  # uv wraps its messages.
    summary = _machine_problem(flat, facts) or _dependency_problem(log, flat, facts)
    return CannotEvaluate(f"{summary}\n\n{last_lines(log)}".strip())


def _machine_problem(flat: str, facts: BuildFacts) -> str | None:
    for sign, lacking, packages in _MISSING_BUILD_TOOLS:
        if re.search(sign, flat):
            wanted = list(dict.fromkeys([*facts.settings.system_packages, *packages]))
            return (
                f"{_CANNOT}: {_being_built(flat) or 'a package'} has no wheel for this Python, and "
                f"building it needs {lacking}. Without Docker, install {listing(packages)} "
                "yourself. With Docker, add this to the suite:"
                + suite_lines("sandbox", {"system_packages": wanted})
            )
    for sign, cause, remedy in _PROBLEMS_OF_THE_MACHINE:
        if found := re.search(sign, flat):
            named = found[found.lastindex or 0]
            return f"{_CANNOT}: {cause.format(python=facts.python, named=named)}. {remedy}"
    return None


def _dependency_problem(log: str, flat: str, facts: BuildFacts) -> str:
    kept, built = list(facts.framework_pins), _being_built(flat)
    cause = f"{built} does not build: {_headline(log)}" if built else _headline(log)
    floor = rf"{re.escape(CREWAI.minimum_requirement)}(?![\d.]*\d)"
    absent = _ABSENT.search(flat)
    if lacks_version := absent or _ONLY_OTHERS.search(flat):
        # The framework's own release may be what needs that version, so let a newer one in.
        kept = [pin.replace("==", ">=") for pin in kept if not (absent and pin == absent[1])]
    if facts.locked and absent:
        # It existed when the project was locked, so the likelier fault is a mirror's.
        summary = (
            f"{_CANNOT}: {facts.origin} has {absent[1] or absent[2]}, and the package index does "
            "not. Give --index-url one that does, or lock again."
        )
    elif "No solution found" in flat and re.search(floor, flat):
        summary = (
            f"{_CANNOT}: crewgate supports CrewAI {CREWAI.oldest} and later, and the other pins in "
            f"{facts.origin} allow no such version. The pin that blocks it is named below."
        )
    elif facts.locked:
        summary = (
            f"The project is broken under its own lock, {facts.origin}: {cause}. "
            "Unless a mirror or --wheels is at fault, correct the dependencies and lock again."
        )
    else:
        also = " or `sandbox.packages`" if facts.settings.packages else ""
        mirror = ", or give --index-url an index that has it" if lacks_version else ""
        summary = f"{_CANNOT}: {cause}. Correct that in {facts.origin}{also}{mirror}."
    # Other versions cannot help if no version of the package exists.
    if facts.pinned and "was not found in the package registry" not in flat:
        summary += f" {unpinning_advice([*facts.settings.packages, *kept])}"
    return f"{summary}\n{facts.choice}".strip()


def _being_built(flat: str) -> str:
    return f"`{found[1]}`" if (found := _BUILDING.search(flat)) else ""


def _headline(log: str) -> str:
    for pattern in _HEADLINES:
        if found := re.findall(pattern, log):
            return clip(found[-1], 400).rstrip(".")
    last = clip(last_lines(log).rpartition("\n")[2], 400).rstrip(".")
    return last or "a step failed and printed nothing"
