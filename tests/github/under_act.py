"""Runs the template workflow under act. test_act.py starts this in a network namespace.

The stand-ins must listen inside that namespace, so they are started here. What GitHub
was sent is left in `comments.json`.
"""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.github import REPOSITORY, TOKEN, serve_github
from tests.support.model import serve_script


def main(folder, *arguments):
    project = folder / "project"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    with serve_github() as github, serve_script(project / "scripted-model.yaml") as model:
        act = subprocess.run(
            [
                *("act", "pull_request", "--eventpath", folder / "event.json"),
                *("--platform", "ubuntu-latest=-self-hosted"),
                *("--no-cache-server", "--container-daemon-socket", "-"),
                *("--secret", f"GITHUB_TOKEN={TOKEN}", "--secret", "OPENAI_API_KEY=not-a-real-key"),
                *("--env", f"GITHUB_API_URL={github.url}", "--env", f"OPENAI_BASE_URL={model.url}"),
                *("--env", f"GITHUB_REPOSITORY={REPOSITORY}"),
                *arguments,
            ],
            cwd=project,
        )
    (folder / "comments.json").write_text(json.dumps(github.bodies))
    return act.returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
