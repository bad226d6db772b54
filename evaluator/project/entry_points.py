"""Entry points, and the folders around them."""

from dataclasses import dataclass
from pathlib import Path

DEFINITION_SUFFIXES = (".json", ".jsonc", ".yaml", ".yml")

_DEPENDENCY_FILES = ("pyproject.toml", "requirements.txt", "uv.lock", "poetry.lock", "setup.py")


@dataclass(frozen=True, order=True)
class EntryPoint:
    file: Path
    name: str = ""
    """Empty for a script, and for a definition in JSON or YAML."""

    def crew_key_from(self, folder: Path) -> str:
        """As the suite's `crew` key has it."""
        path = relative(self.file, folder)
        return f"{path}:{self.name}" if self.name else path


def relative(path: Path, folder: Path) -> str:
    shared = common_folder(path, folder)
    return Path(
        *[".."] * len(folder.relative_to(shared).parts), path.relative_to(shared)
    ).as_posix()


def common_folder(first: Path, second: Path) -> Path:
    return next(folder for folder in (first, *first.parents) if second.is_relative_to(folder))


def repository_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def dependency_folder(folder: Path, top: Path) -> Path | None:
    """The nearest folder that declares dependencies, from this one up to `top`."""
    above = (place for place in (folder, *folder.parents) if place.is_relative_to(top))
    return next(filter(_declares_dependencies, above), None)


def _declares_dependencies(folder: Path) -> bool:
    """In any case: `Requirements.txt` works on Windows and macOS, and so gets committed."""
    return any(path.name.lower() in _DEPENDENCY_FILES for path in folder.glob("*.*"))
