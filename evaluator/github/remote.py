"""Finds a project's history branch from outside a GitHub Actions job."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from evaluator.errors import BadUsage
from evaluator.github.branch import BranchStore
from evaluator.github.client import GitHubClient

_TOKEN_VARIABLES = ("CREWGATE_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_REPOSITORY = r"[\w-]+/[\w.-]+?"
_REMOTE = re.compile(
    rf"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+)?[:/](?P<name>{_REPOSITORY})(?:\.git)?/?"
)


def history_branch(
    repository: str | None, branch: str, folder: Path, environ: Mapping[str, str]
) -> BranchStore:
    """Open the branch in this repository, or else in the folder's `origin`. Raises `BadUsage`."""
    api_url = environ.get("GITHUB_API_URL") or "https://api.github.com"
    repository = repository or _origin(folder, api_url)
    if not (repository and re.fullmatch(_REPOSITORY, repository)):
        raise BadUsage(
            "Say where the history is: --history DIR for a folder, or --repository OWNER/NAME for "
            "the history branch on GitHub. For GitHub Enterprise, also set GITHUB_API_URL."
        )
    tokens = (environ.get(name, "").strip() for name in _TOKEN_VARIABLES)
    if not (token := next(filter(None, tokens), None)):
        raise BadUsage(
            f"Set GH_TOKEN to reach the history branch of {repository}, as in "
            "`export GH_TOKEN=$(gh auth token)`. For a history in a folder, give --history DIR."
        )
    client = GitHubClient(api_url, token, retry_seconds=10)
    return BranchStore(client=client, repository=repository, name=branch)


def _origin(folder: Path, api_url: str) -> str | None:
    """Return the `OWNER/NAME` of the `origin` remote, if it is on the GitHub that has this API."""
    command = ["git", "-C", str(folder), "remote", "get-url", "origin"]
    try:
        url = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None
    remote = _REMOTE.fullmatch(url.strip())
    host = (urlsplit(api_url).hostname or "").removeprefix("api.")
    return remote["name"] if remote and remote["host"].lower() == host else None
