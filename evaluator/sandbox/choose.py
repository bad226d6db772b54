"""Chooses between the Docker sandbox and the local one for a run."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from evaluator.errors import BadUsage, CannotEvaluate
from evaluator.options import RunOptions
from evaluator.project.model import Project
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.local import LocalSandbox
from evaluator.sandbox.spec import PackageCache, SandboxSpec
from evaluator.suite.sandbox import SandboxSettings


def choose_sandbox(
    project: Project,
    settings: SandboxSettings,
    options: RunOptions,
    *,
    suite_dir: Path,
    network: bool,
    blocks_hosts: bool = False,
    environ: Mapping[str, str],
    package_cache: PackageCache | None = None,
) -> Sandbox:
    """Return the sandbox that the options ask for. By default it is Docker if an engine answers."""
    spec = SandboxSpec(
        project=project,
        settings=settings,
        options=options,
        suite_dir=suite_dir,
        network=network,
        blocks_hosts=blocks_hosts,
        environ=environ,
        package_cache=package_cache,
    )
    if options.python and options.sandbox == "docker":
        raise BadUsage(
            "--python runs the crew on this machine, not in Docker. Drop one of the two."
        )
    if options.python or options.sandbox == "local":
        return _local(spec)
    from evaluator.sandbox.docker.engine import EngineUnavailable, connect
    from evaluator.sandbox.docker.sandbox import DockerSandbox

    try:
        engine = connect(environ)
    except EngineUnavailable as why:
        if need := "--sandbox docker" if options.sandbox == "docker" else _need_for_docker(spec):
            raise CannotEvaluate(
                f"{need} needs Docker, and {why}. Start an engine, or set DOCKER_HOST."
            ) from why
        return LocalSandbox(spec=spec, reason=f"because {why}")
    reason = "as asked" if options.sandbox == "docker" else "because an engine answers"
    return DockerSandbox(spec=spec, engine=engine, reason=reason)


def _local(spec: SandboxSpec) -> LocalSandbox:
    name = spec.options.python
    if need := _need_for_docker(spec):
        raise BadUsage(
            f"{need} needs Docker. Drop it, or {'--python' if name else '--sandbox local'}."
        )
    if not name:
        return LocalSandbox(spec=spec, reason="as asked")
    python = find_interpreter(name, spec.environ)
    return LocalSandbox(spec=spec, python=python, reason=f"in the environment of {python}")


def _need_for_docker(spec: SandboxSpec) -> str | None:
    """Return the suite's setting that only Docker can satisfy, if there is one."""
    if not spec.network:
        return "`network: false`"
    if spec.options.python:  # That environment takes the place of any image.
        return None
    keys = [key for key in ("image", "dockerfile") if getattr(spec.settings, key)]
    return f"`sandbox.{keys[0]}`" if keys else None


def find_interpreter(name: str, environ: Mapping[str, str]) -> Path:
    """Find the Python that --python names.

    Links are not resolved, because a virtual environment's `python` links to an interpreter that
    lacks the environment's packages.
    """
    path = Path(name).expanduser()
    if (path / "bin" / "python").exists():
        return path.absolute() / "bin" / "python"
    if found := shutil.which(path if name.startswith("~") else name, path=environ.get("PATH")):
        return Path(found).absolute()
    raise BadUsage(
        f"--python: `{name}` is not a Python interpreter or a virtual environment. "
        "Give a path such as .venv/bin/python, or leave the option out to have one built."
    )
