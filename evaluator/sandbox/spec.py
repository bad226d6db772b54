"""Everything that a sandbox is told."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evaluator.options import RunOptions, cache_dir
from evaluator.project.model import Project
from evaluator.secrets import Redactor
from evaluator.suite.sandbox import SandboxSettings


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    project: Project
    settings: SandboxSettings
    options: RunOptions
    suite_dir: Path
    network: bool
    environ: Mapping[str, str]

    @property
    def left_out(self) -> list[Path]:
        """Our own folders, which may lie inside the project."""
        options = self.options
        folders = (options.out, options.recordings, options.history, options.wheels, cache_dir())
        return [folder for folder in folders if folder]

    def redact(self, text: str) -> str:
        environ = {**self.environ, "CREWGATE_INDEX_URL": self.options.index_url or ""}
        given = Redactor(self.environ.get(name, "") for name in self.settings.build_env)
        return Redactor.for_environment(environ).text(given.text(text))
