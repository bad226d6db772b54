"""Real git repositories for tests."""

import subprocess


def git(folder, *words):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    ran = subprocess.run(["git", *author, *words], cwd=folder, check=True, capture_output=True)
    return ran.stdout.decode().strip()


def commit(folder, files=None):
    """Write the files and commit everything, in a new repository if need be. Return the commit."""
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if not (folder / ".git").exists():
        git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Edit")
    return git(folder, "rev-parse", "HEAD")


def shallow_clone(origin, folder, branch):
    """Clone one commit, as actions/checkout does."""
    git(origin, "clone", "-q", "--depth=1", "--branch", branch, origin.as_uri(), folder)
    return folder
