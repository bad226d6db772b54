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
    """Each version replays its own recordings, and only ours has packages to cache."""
    earlier = bench.folder.with_name("earlier")
    archive = f"git -C {REPOSITORY} archive --prefix=earlier/ {EARLIER_COMMIT} | tar -xC .."
    bench.run("bash", "-o", "pipefail", "-c", archive)
    for checkout in (earlier, REPOSITORY):
        night = ("run", f"--python={environment(CREWAI)}", "--tier=nightly", "--trials=2")
        options = (*night, f"--recordings={_recordings(bench, checkout)}")
        bench.run(sys.executable, "-m", "evaluator", *options, latency=0, PYTHONPATH=str(checkout))
    for sandbox in bench.sandboxes:
        with _new_dependencies(bench):
            theirs = _unchanged_pull_request(bench, earlier, sandbox).seconds
        with _new_dependencies(bench):
            uncached = _unchanged_pull_request(bench, REPOSITORY, sandbox).seconds
        with _new_dependencies(bench):
            cached = _after_a_night(bench, sandbox).seconds
        for cache, in_docker, ours in (
            ("the Actions cache restored", 3, cached),
            ("no packages cached", 1.5, uncached),
        ):
            target = in_docker if sandbox == "docker" else 1
            yield Figure(
                f"{sandbox}: an unchanged pull request with {cache}, against {EARLIER_COMMIT}",
                f"at least {target} times as fast" if target > 1 else "no slower",
                f"{theirs / ours:.2f} times ({ours:.1f} s against {theirs:.1f} s)",
                theirs / ours >= target,
            )


def _after_a_night(bench: Bench, sandbox: str) -> Cost:
    """Pack what a night caches, and unpack it with tar and zstd, as `actions/cache` does."""
    runner, stored = _runner_temp(bench), bench.folder.with_name("cache.tzst")
    packages = runner / "packages"
    variables = {"CREWGATE_PACKAGE_CACHE": str(packages)}
    night = {"CREWGATE_SANDBOX": sandbox, "CREWGATE_TRIALS": "1", "UV_COMPILE_BYTECODE": "true"}
    _job(bench, REPOSITORY, "schedule", **night, **variables)
    packages.mkdir(exist_ok=True)
    bench.run("tar", "-I", "zstd -T0", "-C", runner, "-cf", stored, "crewgate-venv", "packages")
    for archive in packages.iterdir():
        with contextlib.closing(docker.from_env()) as engine:
            engine.api.remove_image(f"{images.REPOSITORY}:{archive.name.partition('-')[0]}")
    restore = f"(cd $RUNNER_TEMP; cp {stored} cache.tzst; tar -I unzstd -xf cache.tzst)"
    job = _unchanged_pull_request(bench, REPOSITORY, sandbox, restore, **variables)
    assert ("Unpacking" in job.log) == (sandbox == "docker"), job.log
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


def _runner_temp(bench: Bench) -> Path:
    return bench.folder.with_name("runner")


def _job(bench: Bench, checkout: Path, event: str, restore: str = "", **variables: str) -> Cost:
    """Run the scripts in a checkout's action.yml. `restore` takes the place of the install."""
    steps = yaml.safe_load((checkout / "action.yml").read_text())["runs"]["steps"]
    scripts = {step["id"]: step["run"] for step in steps if "run" in step}
    set_up = (scripts.get("names", ""), restore or scripts["install"])
    empty, python = _runner_temp(bench), Path(os.path.realpath(sys.executable))
    shutil.rmtree(empty, ignore_errors=True)
    shutil.copytree(checkout, empty / "action", ignore=_NOT_DOWNLOADED)
    pull_request = {"pull_request": {"number": 1, "head": {"sha": "a" * 40}}}
    (empty / "event.json").write_text(json.dumps({} if event == "schedule" else pull_request))
    if variables["CREWGATE_SANDBOX"] == "docker":  # An empty runner has no old image to remove.
        with contextlib.closing(docker.from_env()) as engine:
            images.prune(engine.api, room_for=1)
            volumes.remove_unused(engine.api, images.REPOSITORY)
    os.sync()  # Or this job would pay for writing the last one's files.
    return bench.run(
        *("bash", "-ec", "\n".join(["(cd $GITHUB_ACTION_PATH", *set_up, ")", scripts["run"]])),
        latency=LATENCY,
        RUNNER_TEMP=str(empty),
        CREWGATE_CACHE_DIR=f"{empty}/crewgate",
        UV_CACHE_DIR=f"{empty}/uv",
        PIP_CACHE_DIR=f"{empty}/pip",
        GITHUB_ACTION_PATH=f"{empty}/action",
        GITHUB_EVENT_NAME=event,
        GITHUB_EVENT_PATH=f"{empty}/event.json",
        GITHUB_OUTPUT=f"{empty}/output",
        PYTHON=str(python),
        **variables,
    )
