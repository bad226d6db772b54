"""The template workflow and action.yml, unchanged, under act and with no network."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from tests.support.environments import crew_python
from tests.support.github import pull_request_event
from tests.support.needs import REPOSITORY, need

pytestmark = [pytest.mark.crew, pytest.mark.slow]

UNSHARE = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
ACTION_FILES = ("action.yml", "entrypoint.py", "pyproject.toml", "constraints.txt")


def download_wheels(folder):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder]
    pinned = ["-c", REPOSITORY / "constraints.txt"]
    subprocess.run([*pip, *pinned, *project["dependencies"]], check=True)
    return folder


def stand_in_action(folder, script, **declared):
    step = {"id": "only", "shell": "bash", "run": script}
    action = {"name": folder.name, **declared, "runs": {"using": "composite", "steps": [step]}}
    folder.mkdir()
    (folder / "action.yml").write_text(yaml.safe_dump(action))
    return folder


def local_actions(folder):
    """Where act finds each action that is used: ours, and stand-ins for GitHub's own."""
    ours = folder / "crewgate"
    for package in ("crewgate", "evaluator"):
        shutil.copytree(REPOSITORY / package, ours / package)
    for name in ACTION_FILES:
        shutil.copy(REPOSITORY / name, ours)
    stand_ins = {
        "actions/setup-python": stand_in_action(
            folder / "setup-python",
            f'echo "path={sys.executable}" >> "$GITHUB_OUTPUT"',
            outputs={"python-path": {"value": "${{ steps.only.outputs.path }}"}},
        ),
        "actions/upload-artifact": stand_in_action(
            folder / "upload-artifact",
            f'cp -R "${{{{ inputs.path }}}}" "{folder}/${{{{ inputs.name }}}}"',
            inputs={"name": {}, "path": {}},
        ),
    }
    for name in ("restore", "save"):
        note = f'echo "{name} ${{{{ inputs.key }}}}" >> "{folder}/cache.log"'
        (folder / "cache").mkdir(exist_ok=True)
        stand_in_action(folder / "cache" / name, note, inputs={"path": {}, "key": {}})
    stand_ins["actions/cache"] = folder / "cache"
    used = re.findall(r"uses: ([\w-]+/[\w-]+)\S*@(\w+)", (ours / "action.yml").read_text())
    return [f"crewgate/crewgate@v1={ours}", *(f"{a}@{ref}={stand_ins[a]}" for a, ref in set(used))]


def test_a_failing_crew_turns_the_job_red_after_commenting_and_uploading(tmp_path):
    need(all(map(shutil.which, ["act", "unshare", "ip"])), "needs act, unshare and ip")
    need(subprocess.run([*UNSHARE, "true"]).returncode == 0, "needs a network namespace")
    project = shutil.copytree(REPOSITORY / "examples/support-crew", tmp_path / "project")
    (project / ".github/workflows").mkdir(parents=True)
    shutil.copy(REPOSITORY / "workflows-templates/crewgate.yml", project / ".github/workflows")
    suite = yaml.safe_load((project / "crewgate.yaml").read_text())
    suite["cases"] = [suite["cases"][0] | {"expect": [{"output": {"contains": "never said"}}]}]
    (project / "crewgate.yaml").write_text(yaml.safe_dump(suite))
    (tmp_path / "event.json").write_text(json.dumps(pull_request_event()))
    wheels = download_wheels(tmp_path / "wheels")
    variables = {
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": wheels,
        "UV_OFFLINE": 1,
        "UV_FIND_LINKS": wheels,
        "CREWGATE_PYTHON": crew_python(),
        "CREWGATE_TRIALS": 1,
    }
    arguments = [f"--env={name}={value}" for name, value in variables.items()]
    arguments += [f"--local-repository={action}" for action in local_actions(tmp_path)]

    act = subprocess.run(
        [*UNSHARE, sys.executable, "-m", "tests.github.under_act", tmp_path, *arguments],
        cwd=REPOSITORY,
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "ACT_DISABLE_VERSION_CHECK": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )

    print(act.stdout)
    assert act.returncode == 1
    (comment,) = json.loads((tmp_path / "comments.json").read_text())
    assert "❌ 1 of 1 case fails · smoke · `a1b2c3d`" in comment
    assert "never said" in comment
    uploaded = tmp_path / "crewgate-smoke"
    assert json.loads((uploaded / "report.json").read_text())["verdict"] == "fail"
    assert (uploaded / "junit.xml").exists()
    assert (uploaded / "report.html").exists()
    # A pull request reads our packages and the recordings, and saves neither.
    assert re.fullmatch(
        r"restore crewgate-own-\S+\nrestore crewgate-recordings-\d+--\n",
        (tmp_path / "cache.log").read_text(),
    )
