"""The options of a run, which come from the command line or from the action's inputs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

SandboxKind = Literal["auto", "docker", "local"]


class Shard(NamedTuple):
    """One part of a run that is split among several jobs, such as number 2 of 4."""

    number: int
    of: int


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of one run. Each is a flag, a `CREWGATE_` variable and an input of the action."""

    config: Path = Path("crewgate.yaml")
    tier: str | None = None
    case: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    trials: int | None = None
    out: Path = Path(".crewgate")
    concurrency: int | None = None
    model_script: Path | None = None
    recordings: Path | None = None
    otlp: str | None = None
    baseline: Path | None = None
    base: str | None = None
    history: Path | None = None
    write_history: bool | None = None
    shard: Shard | None = None
    sandbox: SandboxKind = "auto"
    python: str | None = None
    base_image: str | None = None
    index_url: str | None = None
    ca_bundle: Path | None = None
    wheels: Path | None = None
    build_network: str | None = None

    @property
    def is_filtered(self) -> bool:
        """Whether the user has narrowed the run to some of its tier's cases."""
        return bool(self.case or self.tag)


def cache_dir() -> Path:
    """Return the folder in which crews' environments are kept between runs."""
    if chosen := os.environ.get("CREWGATE_CACHE_DIR"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crewgate"
