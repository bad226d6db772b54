"""The history's files, on a branch that shares no commit with the code."""

import base64
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from evaluator.github.client import GitHubClient, GitHubError, GitHubRefused
from evaluator.history.store import FileUpdate, HistoryError

_ATTEMPTS = 20
_CONFLICT = (409, 422)  # The file or the branch moved on; or the file has come to exist.
_README = "# crewgate history\n\nRuns of the default branch write here. Do not merge this branch.\n"


@dataclass(frozen=True, kw_only=True)
class BranchStore:
    client: GitHubClient
    repository: str
    name: str
    sleep: Callable[[float], None] = time.sleep

    def read(self, path: str) -> bytes | None:
        with _explained("contents: read"):
            return self._fetch(path)[0]

    def update(self, path: str, change: FileUpdate) -> None:
        """GitHub takes a file only with the hash of the one it replaces, so no write is lost."""
        with _explained("contents: write"):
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
        if not (file := self.client.find(f"{self._root}/contents/{path}?ref={self.name}")):
            return None, None
        if file["encoding"] != "base64":  # Over 1 MB, a file comes without its content.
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
            # The status is 422 both when another job was first and when a rule bars the branch.
            if not self._exists():
                raise


@contextmanager
def _explained(permission: str) -> Iterator[None]:
    try:
        yield
    except GitHubError as error:
        denied = isinstance(error, GitHubRefused) and error.status in (403, 404, *_CONFLICT)
        remedy = f" The job needs `{permission}`, and no rule that bars the data branch."
        raise HistoryError(f"{error}.{remedy * denied}") from None
    except (TypeError, ValueError, LookupError):
        raise HistoryError("GitHub's reply was not the file that was asked for.") from None
