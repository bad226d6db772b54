"""The entry point of a crew, and helpers for finding the folders that it belongs to."""

from dataclasses import dataclass
from pathlib import Path

DEFINITION_SUFFIXES = (".json", ".jsonc", ".yaml", ".yml")

_DEPENDENCY_FILES = ("pyproject.toml", "requirements.txt", "uv.lock", "poetry.lock", "setup.py")


@dataclass(frozen=True, order=True)
class EntryPoint:
    """A file, and optionally a name inside it, that a trial can start."""

    file: Path
    name: str = ""
    """A function, class or variable. It is empty for a script and for a JSON or YAML file."""

    def crew_key_from(self, folder: Path) -> str:
        """Return the value of `crew` that names this entry point in a suite in `folder`."""
        path = relative(self.file, folder)
        return f"{path}:{self.name}" if self.name else path


def relative(path: Path, folder: Path) -> str:
    """Return the path from `folder` to `path`, going up with `..` where necessary."""
    shared = common_folder(path, folder)
    return Path(
        *[".."] * len(folder.relative_to(shared).parts), path.relative_to(shared)
    ).as_posix()


def common_folder(first: Path, second: Path) -> Path:
    """Return the deepest folder that contains both paths."""
    return next(folder for folder in (first, *first.parents) if second.is_relative_to(folder))


def repository_of(folder: Path) -> Path | None:
    """Return the top of the git repository that contains this folder, if there is one."""
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def dependency_folder(folder: Path, top: Path) -> Path | None:
    """Return the nearest folder with a dependency file, looking upwards as far as `top`."""
    above = (place for place in (folder, *folder.parents) if place.is_relative_to(top))
    found = list(filter(_declares_dependencies, above))
    # A stray requirements.txt in `src/<package>` does not make that package a project.
    projects = [
        place for place in found if not (_is_package(place) and place.parent.parent in found)
    ]
    return next(iter(projects), None)


def _is_package(folder: Path) -> bool:
    in_src = folder.parent.name == "src" and (folder / "__init__.py").is_file()
    return in_src and not (folder / "pyproject.toml").is_file()


def _declares_dependencies(folder: Path) -> bool:
    """Ignore letter case: `Requirements.txt` works on Windows and macOS, so it gets committed."""
    return any(path.name.lower() in _DEPENDENCY_FILES for path in folder.glob("*.*"))
