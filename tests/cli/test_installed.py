"""crewgate as a user installs it, away from the checkout."""

import shutil
import subprocess
import sys

import pytest
import uv

from tests.support.environments import crew_python
from tests.support.example import copy_example
from tests.support.needs import REPOSITORY, need

pytestmark = [pytest.mark.slow, pytest.mark.crew]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, folder, *others):
    constraints = REPOSITORY / "constraints.txt"
    run(uv.find_uv_bin(), "venv", "--python", sys.executable, folder / "env")
    run(
        uv.find_uv_bin(),
        "pip",
        "install",
        "--python",
        folder / "env",
        "-c",
        constraints,
        source,
        *others,
    )


def demo(source, folder, *options):
    install(source, folder)
    shown = run(folder / "env/bin/crewgate", "demo", *options, cwd=folder)
    healthy, broken = shown.split("A pull request edits one prompt")
    assert "✅ All" in healthy
    assert "scripted" in healthy
    assert "❌" in broken
    assert "▸ Pass rate by kind of check" in broken
    assert "answered alone" in " ".join(broken.replace("│", "").split())


def test_the_demo_works_from_a_wheel_and_builds_its_own_environment(tmp_path):
    run(uv.find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, REPOSITORY)
    [wheel] = tmp_path.glob("*.whl")
    demo(wheel, tmp_path)


def test_pytest_runs_the_example_from_a_wheel(tmp_path):
    run(uv.find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, REPOSITORY)
    install(*tmp_path.glob("*.whl"), tmp_path, "pytest")
    copy_example(project := tmp_path / "project")
    flags = f"--crewgate-flags=--model-script scripted-model.yaml --python {crew_python()}"
    command = ("--crewgate", "crewgate.yaml", flags, "-p", "no:deepeval")
    assert "3 passed, 1 skipped" in run(tmp_path / "env/bin/pytest", *command, cwd=project)


def test_the_demo_works_from_a_git_url(tmp_path):
    need(shutil.which("git") and (REPOSITORY / ".git").exists(), "this is not a git checkout")
    demo(f"git+{REPOSITORY.as_uri()}", tmp_path, "--python", crew_python())
