"""Whole jobs of the action on an empty runner, which has no image and no downloaded package."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

import docker
import yaml

from benchmarks.measure import Cost
from benchmarks.speed.bench import CREWAI, LATENCY, REPOSITORY, Bench
from benchmarks.targets import Figure
from evaluator.sandbox.docker import images, volumes
from tools.environments import environment

EARLIER_COMMIT = "c98f9c2"
_NOT_DOWNLOADED = shutil.ignore_patterns("__pycache__", ".*")


def cold(bench: Bench) -> Iterator[Figure]:
    """With empty caches: the action's own install, the crew's build, and one trial of each case."""
    with tempfile.TemporaryDirectory() as empty:
        pip = f"{empty}/bin/pip install --no-cache-dir . deepeval"
        theirs = bench.run("bash", "-c", f"{sys.executable} -m venv {empty} && {pip}").seconds
    for sandbox in bench.sandboxes:
        with _new_dependencies(bench):
            ours = _job(bench, REPOSITORY, "pull_request", CREWGATE_SANDBOX=sandbox).seconds
        yield Figure(
            f"{sandbox}: cold start to a result, against `pip install` of the project and DeepEval",
            "no slower",
            f"{theirs / ours:.2f} times as fast ({ours:.0f} s against {theirs:.0f} s)",
            ours <= theirs,
        )


def empty_runner(bench: Bench) -> Iterator[Figure]:
    """Each version replays its own recordings. Only Docker has packages in the Actions cache."""
    earlier = bench.folder.with_name("earlier")
    archive = f"git -C {REPOSITORY} archive --prefix=earlier/ {EARLIER_COMMIT} | tar -xC .."
    bench.run("bash", "-o", "pipefail", "-c", archive)
    for checkout in (earlier, REPOSITORY):
        night = ("run", f"--python={environment(CREWAI)}", "--tier=nightly", "--trials=2")
        recordings = f"--recordings={_recordings(bench, checkout)}"
        bench.run(sys.executable, "-m", "evaluator", *night, recordings, PYTHONPATH=str(checkout))
    for sandbox in bench.sandboxes:
        with _new_dependencies(bench):
            theirs = _unchanged_pull_request(bench, earlier, sandbox).seconds
        with _new_dependencies(bench):
            jobs = [
                ("no packages cached", 1.5, _unchanged_pull_request(bench, REPOSITORY, sandbox))
            ]
        if sandbox == "docker":
            jobs.append(("the Actions cache restored", 3, _with_cached_packages(bench)))
        for cache, in_docker, ours in jobs:
            target = in_docker if sandbox == "docker" else 1
            yield Figure(
                f"{sandbox}: an unchanged pull request with {cache}, against {EARLIER_COMMIT}",
                f"at least {target} times as fast" if target > 1 else "no slower",
                f"{theirs / ours.seconds:.2f} times ({ours.seconds:.0f} s against {theirs:.0f} s)",
                theirs / ours.seconds >= target,
            )


def _with_cached_packages(bench: Bench) -> Cost:
    """Pack and unpack the night's packages with tar and zstd, as `actions/cache` does."""
    folder, stored = bench.folder.with_name("packages"), bench.folder.with_name("cache.tzst")
    cache = {"CREWGATE_PACKAGE_CACHE": str(folder)}
    with _new_dependencies(bench):
        _job(bench, REPOSITORY, "schedule", CREWGATE_SANDBOX="docker", CREWGATE_TRIALS="1", **cache)
        [key] = (archive.name.partition("-")[0] for archive in folder.iterdir())
        bench.run("bash", "-ec", f"tar -PI 'zstd -T0' -cf {stored} {folder}; rm -r {folder}")
        with contextlib.closing(docker.from_env()) as engine:
            engine.api.remove_image(f"{images.REPOSITORY}:{key}")
            volumes.remove_unused(engine.api, images.REPOSITORY)
        restore = f"cp {stored} $RUNNER_TEMP/cache.tzst; tar -PI unzstd -xf $RUNNER_TEMP/cache.tzst"
        job = _unchanged_pull_request(bench, REPOSITORY, "docker", restore, **cache)
    assert "Unpacking" in job.log, job.log
    return job


def _unchanged_pull_request(
    bench: Bench, checkout: Path, sandbox: str, restore: str = "", **variables: str
) -> Cost:
    variables |= {"CREWGATE_SANDBOX": sandbox, "CREWGATE_RECORDINGS": _recordings(bench, checkout)}
    job = _job(bench, checkout, "pull_request", restore, **variables)
    report = json.loads((bench.folder / ".crewgate/report.json").read_text())
    assert report["usage"]["live_calls"] == 0, job.log
    return job


def _recordings(bench: Bench, checkout: Path) -> str:
    return str(bench.folder.with_name(f"recordings-of-{checkout.name}"))


@contextlib.contextmanager
def _new_dependencies(bench: Bench) -> Iterator[None]:
    """Give CrewAI a new marker that is always true, so that no image or environment fits."""
    file = bench.folder / "pyproject.toml"
    before = file.read_text()
    file.write_text(before.replace(CREWAI, f"{CREWAI}; os_name != '{uuid.uuid4()}'"))
    try:
        yield
    finally:
        file.write_text(before)


def _job(bench: Bench, checkout: Path, event: str, restore: str = "", **variables: str) -> Cost:
    """Run the two scripts in a checkout's action.yml, with the `restore` script between them."""
    steps = yaml.safe_load((checkout / "action.yml").read_text())["runs"]["steps"]
    install, run = (step["run"] for step in steps if step.get("id") in ("install", "run"))
    pull_request = {"pull_request": {"number": 1, "head": {"sha": "a" * 40}}}
    with tempfile.TemporaryDirectory() as empty:
        Path(empty, "event.json").write_text(
            json.dumps(pull_request if event != "schedule" else {})
        )
        shutil.copytree(checkout, f"{empty}/action", ignore=_NOT_DOWNLOADED)
        return bench.run(
            *("bash", "-ec", f"(cd $GITHUB_ACTION_PATH\n{install})\n{restore}\n{run}"),
            latency=LATENCY,
            RUNNER_TEMP=empty,
            CREWGATE_CACHE_DIR=f"{empty}/crewgate",
            UV_CACHE_DIR=f"{empty}/uv",
            PIP_CACHE_DIR=f"{empty}/pip",
            GITHUB_ACTION_PATH=f"{empty}/action",
            GITHUB_EVENT_NAME=event,
            GITHUB_EVENT_PATH=f"{empty}/event.json",
            GITHUB_OUTPUT=f"{empty}/output",
            PYTHON=os.path.realpath(sys.executable),
            **variables,
        )
