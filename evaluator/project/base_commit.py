"""Writes out the commit that a change is based on, without disturbing the user's checkout."""

import base64
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

from evaluator.errors import CannotEvaluate
from evaluator.text import clip, decode

_GIT_SECONDS = 300
_SUBMODULE = "160000"


@dataclass(frozen=True, kw_only=True)
class BaseReference:
    """Names the commit that a change is based on, and says how to fetch it if it is missing."""

    ref: str
    head: str | None = None
    """The change's own last commit. If HEAD is a merge of it, the other parent is the real base."""
    server_url: str | None = None
    token: str | None = field(default=None, repr=False)
    """A token that git sends to `server_url`, and to no other address."""


@dataclass(frozen=True, kw_only=True)
class BaseCheckout:
    """A copy of the base commit in a folder of its own."""

    commit: str
    repository: Path
    """The root of the user's checkout."""
    folder: Path
    changed_files: frozenset[str]
    """The tracked files that differ in the user's checkout, as paths from its root."""
    changes_a_submodule: bool

    def path_of(self, path: Path) -> Path:
        """Return where a file of the user's checkout is in the copy."""
        return self.folder / path.resolve().relative_to(self.repository)


def check_out_base(
    base: BaseReference, project: Path, files: Iterable[Path], folder: Path
) -> BaseCheckout:
    """Write the base commit into `folder`, fetching it if need be. Raises CannotEvaluate.

    Those of the project's `files` that git does not track are copied too, since a crew may need
    data that an earlier step of the job put there.
    """
    repository = Path(_git(project, "rev-parse", "--show-toplevel")).resolve()
    commit = _fetched(repository, _real_base(repository, base), base)
    tree = folder / repository.name
    tree.mkdir()
    index = {"GIT_INDEX_FILE": str(folder / "index")}
    _git(repository, "read-tree", commit, environ=index)
    _git(
        repository,
        "checkout-index",
        "--all",
        "--ignore-skip-worktree-bits",
        f"--prefix={tree}/",
        environ=index,
    )
    (tree / ".git").mkdir()  # A project's root is looked for no higher than its repository's.
    tracked = {repository / name for name in _git(repository, "ls-files", "-z").split("\0")}
    for path in (project.resolve() / name for name in files):
        copy = tree / path.relative_to(repository)
        if path not in tracked and not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy, follow_symlinks=False)
    fields = _git(repository, "diff", "--raw", "--no-renames", "-z", commit, "--").split("\0")
    return BaseCheckout(
        commit=commit,
        repository=repository,
        folder=tree,
        changed_files=frozenset(fields[1::2]),
        changes_a_submodule=any(_SUBMODULE in modes[:15] for modes in fields[::2]),
    )


def _real_base(repository: Path, base: BaseReference) -> str:
    """The event's base can be out of date. A shallow clone still lists a commit's parents here."""
    header = _git(repository, "cat-file", "commit", "HEAD").partition("\n\n")[0]
    parents = [line.split()[1] for line in header.splitlines() if line.startswith("parent ")]
    return parents[0] if base.head and parents[1:] == [base.head] else base.ref


def _fetched(repository: Path, ref: str, base: BaseReference) -> str:
    try:
        return _git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except CannotEvaluate:
        is_shallow = _git(repository, "rev-parse", "--is-shallow-repository") == "true"
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", *["--depth=1"] * is_shallow]
    _git(repository, "fetch", *options, "--end-of-options", "origin", ref, environ=_login(base))
    return _git(repository, "rev-parse", "--verify", "FETCH_HEAD^{commit}")


def _login(base: BaseReference) -> dict[str, str]:
    """Pass the token in git's environment, so that it is in no file and no command line."""
    if not (base.token and base.server_url):
        return {}
    key = f"http.{base.server_url}/.extraheader"
    login = base64.b64encode(f"x-access-token:{base.token}".encode()).decode()
    return {
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": key,
        "GIT_CONFIG_VALUE_0": "",  # This clears a header that the checkout step left behind.
        "GIT_CONFIG_KEY_1": key,
        "GIT_CONFIG_VALUE_1": f"Authorization: Basic {login}",
    }


def last_commit_date(folder: Path) -> date | None:
    """Return the day, in UTC, of the last commit that changed the folder, if git knows of one."""
    try:
        seconds = _git(folder, "log", "-1", "--format=%ct", "--no-show-signature", "--", ".")
    except CannotEvaluate:
        return None
    return datetime.fromtimestamp(int(seconds), UTC).date() if seconds else None


def _git(folder: Path, *words: str, environ: Mapping[str, str] | None = None) -> str:
    try:
        git = subprocess.run(
            ["git", *words],
            cwd=folder,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **(environ or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotEvaluate(f"`git {words[0]}` could not finish: {error}.") from None
    if git.returncode:
        said = clip(decode(git.stderr, errors="replace"), 300).rstrip(".")
        raise CannotEvaluate(f"`git {words[0]}` failed: {said}.")
    return os.fsdecode(git.stdout).rstrip("\n")
