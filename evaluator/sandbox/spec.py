"""The settings from which a sandbox is built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from evaluator.options import RunOptions, cache_dir
from evaluator.project.model import Project
from evaluator.secrets import Redactor
from evaluator.suite.sandbox import SandboxSettings


@dataclass(frozen=True, kw_only=True)
class PackageCache:
    """A folder that carries a Docker sandbox's packages from one CI job to later ones."""

    folder: Path
    on_saved: Callable[[str], None] | None = None
    """If set, the job fills the folder and never reads it. It is given a name for the contents."""


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """Everything needed to build a sandbox: the project, its settings and the environment."""

    project: Project
    settings: SandboxSettings
    options: RunOptions
    suite_dir: Path
    network: bool
    blocks_hosts: bool = False
    """Whether the suite blocks any host. A container then gets no network, to enforce that."""
    environ: Mapping[str, str]
    package_cache: PackageCache | None = None

    @property
    def left_out(self) -> list[Path]:
        """The folders of crewgate's own files, which are not copied even if inside the project."""
        options = self.options
        folders = (options.out, options.recordings, options.history, options.wheels, cache_dir())
        return [folder for folder in folders if folder]

    def redact(self, text: str) -> str:
        """Mask the secrets that a build is given, for showing its log."""
        environ = {**self.environ, "CREWGATE_INDEX_URL": self.options.index_url or ""}
        given = Redactor(self.environ.get(name, "") for name in self.settings.build_env)
        return Redactor.for_environment(environ).text(given.text(text))
