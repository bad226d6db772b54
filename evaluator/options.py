"""What the command line, or the action's inputs, ask of a run."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

SandboxKind = Literal["auto", "docker", "local"]


class Shard(NamedTuple):
    number: int
    of: int


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Each field is also a flag, a `CREWGATE_` variable and an input of the action."""

    config: Path = Path("crewgate.yaml")
    tier: str | None = None
    case: tuple[str, ...] = ()
    trials: int | None = None
    out: Path = Path(".crewgate")
    concurrency: int | None = None
    model_script: Path | None = None
    recordings: Path | None = None
    otlp: str | None = None
    baseline: Path | None = None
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


def cache_dir() -> Path:
    """Where environments are kept between runs."""
    if chosen := os.environ.get("CREWGATE_CACHE_DIR"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crewgate"
