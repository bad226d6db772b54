"""Stores the history's files on an orphan Git branch, through GitHub's REST API."""

import base64
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused
from evaluator.history.store import FileUpdate, HistoryError

_ATTEMPTS = 20
_CONFLICT = (409, 422)  # Another job changed the branch, or created the file.
_README = "# crewgate history\n\nRuns of the default branch write here. Do not merge this branch.\n"


@dataclass(frozen=True, kw_only=True)
class BranchStore:
    """A `HistoryStore` on a branch that shares no commits with the repository's code."""

    client: GitHubClient
    repository: str
    name: str
    sleep: Callable[[float], None] = time.sleep

    def read(self, path: str) -> bytes | None:
        with _as_history_error("contents: read"):
            return self._fetch(path)[0]

    def update(self, path: str, change: FileUpdate) -> None:
        """Apply `change` to a file, and retry if another job wrote first.

        GitHub accepts a write only with the hash of the file that it replaces, so no write is lost.
        """
        with _as_history_error("contents: write"):
            for attempt in range(_ATTEMPTS):
                content, sha = self._fetch(path)
                if (changed := change(content)) is None:
                    return
                if not (sha or self._exists()):
                    self._create()
                try:
                    self._put(path, changed, sha)
                    return
                except GitHubRefused as refusal:
                    if refusal.status not in _CONFLICT or attempt == _ATTEMPTS - 1:
                        raise
                self.sleep(random.uniform(0, min(0.5 * 2**attempt, 8)))

    @property
    def _root(self) -> str:
        return f"/repos/{self.repository}"

    def _fetch(self, path: str) -> tuple[bytes | None, str | None]:
        """Return a file's content and hash, or two Nones if it does not exist."""
        if not (file := self.client.find(f"{self._root}/contents/{path}?ref={self.name}")):
            return None, None
        if file["encoding"] != "base64":  # GitHub omits the content of a file over 1 MB.
            file = self.client.get(f"{self._root}/git/blobs/{file['sha']}")
        return base64.b64decode(file["content"]), file["sha"]

    def _put(self, path: str, content: bytes, sha: str | None) -> None:
        body = {
            "message": f"Update {path} [skip ci]",
            "branch": self.name,
            "content": base64.b64encode(content).decode(),
        }
        self.client.put(f"{self._root}/contents/{path}", body | ({"sha": sha} if sha else {}))

    def _exists(self) -> bool:
        return bool(self.client.find(f"{self._root}/git/ref/heads/{self.name}"))

    def _create(self) -> None:
        git = f"{self._root}/git"
        readme = {"path": "README.md", "mode": "100644", "type": "blob", "content": _README}
        tree = self.client.post(f"{git}/trees", {"tree": [readme]})
        first = {"message": "Start the history [skip ci]", "tree": tree["sha"], "parents": []}
        commit = self.client.post(f"{git}/commits", first)
        ref = {"ref": f"refs/heads/{self.name}", "sha": commit["sha"]}
        try:
            self.client.post(f"{git}/refs", ref)
        except GitHubRefused:
            # GitHub answers 422 both if another job created it first and if a rule forbids it.
            if not self._exists():
                raise


@contextmanager
def _as_history_error(permission: str) -> Iterator[None]:
    """Turn a GitHub failure into a `HistoryError` that names the permission that is needed."""
    try:
        yield
    except GitHubError as error:
        denied = isinstance(error, GitHubRefused) and error.status in (403, 404, *_CONFLICT)
        remedy = f" The job needs `{permission}`, and no rule may block the history branch."
        raise HistoryError(f"{error}.{remedy * denied}") from None
    except (TypeError, ValueError, LookupError):
        raise HistoryError("GitHub's reply was not the file that was asked for.") from None
