"""Turns the log of a failed build into a message with the cause and the remedy."""

import re

from evaluator.errors import CannotEvaluate
from evaluator.project.frameworks import CREWAI
from evaluator.sandbox.logs import last_lines
from evaluator.text import clip

_CANNOT = "Cannot build the crew's environment"
# Failures that are not the project's fault, each as a pattern for the log, a cause and a remedy.
# The first match is used.
_MACHINE_PROBLEMS = (
    (r"No space left on device", "the disk is full", "Free some space."),
    (
        r"No interpreter found|No download found|python-build-standalone",
        "the project asks for Python {python}, which is not installed and could not be downloaded",
        "Install it, choose a base image that has it, or set `sandbox.python_version`.",
    ),
    (
        r"invalid peer certificate|CERTIFICATE_VERIFY_FAILED",
        "a server's certificate is not trusted",
        "Give your company's authority with --ca-bundle.",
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
        r"provided package locations|index lookups were disabled",
        "a package is missing from the folder of wheels",
        "Add it, or give --index-url as well.",
    ),
    (
        r"command '[\w/.-]*(cc|\+\+)' failed: No such file",
        "a package has no wheel for this Python, and there is no compiler",
        "Set `sandbox.python_version`, or add build-essential to `sandbox.system_packages`.",
    ),
    (
        r"Unable to locate package|apt-get: (command )?not found",
        "a system package could not be installed",
        "Check `sandbox.system_packages`, which needs a base image with apt-get.",
    ),
)
_NOT_IN_INDEX = re.compile(
    r"there is no version of (\S+)|(\S+) was not found in the package registry"
)
_HEADLINES = (
    r"(?s)Because .*?(?=\n\s*\n|\Z)",
    r"(?m)^\w[\w.]*(?:Error|Exception)\b.*",
    r"(?m)(?:×|^error:) (.*)",
)


def build_failure(log: str, *, python: str, lock: str | None) -> CannotEvaluate:
    """Return the error to raise for a failed build. `lock` names the lock file, if one was used."""
    log = re.sub(r"warning: Requirements file .* does not contain any dependencies", "", log)
    flat = " ".join(log.replace("│", " ").split())  # uv wraps its messages.
    for sign, cause, remedy in _MACHINE_PROBLEMS:
        if re.search(sign, flat):
            return _failure(f"{_CANNOT}: {cause.format(python=python)}. {remedy}", log)
    if lock and (absent := _NOT_IN_INDEX.search(flat)):
        # It existed when the project was locked, so the likelier fault is a mirror's.
        return _failure(
            f"{_CANNOT}: {lock} has {absent[1] or absent[2]}, and the package index does not. "
            "Give --index-url one that does, or lock again.",
            log,
        )
    if "No solution found" in flat and re.search(
        rf"{re.escape(CREWAI.minimum_requirement)}(?![\d.]*\d)", flat
    ):
        return _failure(
            f"{_CANNOT}: crewgate supports CrewAI {CREWAI.oldest} and later, and the project's "
            "other dependencies allow no such version. Loosen the pin that is named below.",
            log,
        )
    if lock:
        return _failure(
            f"The project is broken under its own lock, {lock}: {_headline(log)}. "
            "Unless a mirror or --wheels is at fault, fix the dependencies and lock again.",
            log,
        )
    return _failure(f"{_CANNOT}: {_headline(log)}.", log)


def _headline(log: str) -> str:
    for pattern in _HEADLINES:
        if found := re.findall(pattern, log):
            return clip(found[-1], 400).rstrip(".")
    return (
        clip(last_lines(log).rpartition("\n")[2], 400).rstrip(".")
        or "a step failed and printed nothing"
    )


def _failure(summary: str, log: str) -> CannotEvaluate:
    return CannotEvaluate(f"{summary}\n\n{last_lines(log)}".strip())
