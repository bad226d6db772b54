"""Imports the user's code in the way that its own launcher would."""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import os
import runpy
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any


def extend_path(file: Path | None, root: Path, home: Path) -> None:
    """Add the folders to `sys.path` from which the project's own imports resolve."""
    # The suite's `env` is set after Python has started, so Python has not read this variable.
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    first = [home / folder for folder in given if folder and folder not in sys.path]
    first += [home / "src", home, root]
    if file is not None:
        base = _import_base(file, home)
        first.insert(0, base)
        if base != file.parent:
            # Some packages import their own modules by bare name. Their folder goes after the
            # standard library, or a `types.py` or `email.py` in it would hide the real module.
            sites = (i for i, folder in enumerate(sys.path) if folder.endswith("-packages"))
            sys.path.insert(next(sites, len(sys.path)), str(file.parent))
    sys.path[:0] = [str(folder) for folder in dict.fromkeys(first) if folder.is_dir()]
    importlib.invalidate_caches()


def _import_base(file: Path, home: Path) -> Path:
    """Return the folder from which the file is imported under its full dotted name."""
    source = home / "src"
    base = file.parent
    while base not in (home, source) and _can_be_package(base):
        if not ((base / "__init__.py").is_file() or source in base.parents):
            break
        base = base.parent
    return base


def _can_be_package(folder: Path) -> bool:
    # A folder that is named after a framework cannot be imported beside the real one.
    taken = getattr(sys.modules.get(folder.name), "__path__", ())
    return folder.name.isidentifier() and not any("-packages" in place for place in taken)


def _module_name(file: Path) -> str | None:
    """Return the name under which `import` finds exactly this file, if there is one."""
    bases = [Path(folder) for folder in sys.path if Path(folder) in file.parents]
    relative = "from ." in file.read_text(errors="replace")
    for base in bases:
        parts = file.relative_to(base).with_suffix("").parts
        name = ".".join(parts).removesuffix(".__init__")
        if relative and len(parts) == 1 and base != bases[-1]:
            continue  # Its relative imports need a package, even one with no `__init__.py`.
        if "." not in "".join(parts) and _leads_to(parts[0], base):
            return name
    return None


def _leads_to(top: str, base: Path) -> bool:
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:
        return False
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return str(base / top) in places or str(base / f"{top}.py") in places


def import_file(file: Path) -> ModuleType:
    """Import a file under its dotted name if it has one, and otherwise by its path."""
    if name := _module_name(file):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(f"_entry_{file.stem}".replace(".", "_"), file)
    assert spec and spec.loader  # noqa: PT018
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_script(file: Path) -> None:
    """Run a file as `__main__`, inside its package if it belongs to one."""
    name = _module_name(file)
    if name and "." in name:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(str(file), run_name="__main__")


def import_if_available(*modules: str) -> None:
    """Import these modules, ignoring failures. A trial that needs one will report its failure."""
    for name in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)


def after_import(modules: Collection[str], root: Path, action: Callable[[str], None]) -> None:
    """Call `action` as soon as one of these libraries has been imported.

    A module of the project's own that has the same name does not count.
    """

    class Finder:
        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
            spec = importlib.machinery.PathFinder.find_spec(name) if name in modules else None
            places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
            if not spec or all(root in Path(place).parents for place in places if place):
                return None
            spec.loader = _NotifyingLoader(spec.loader, action)  # type: ignore[assignment]
            return spec

    sys.meta_path.insert(0, Finder)


class _NotifyingLoader:
    """Loads a module with its real loader, then calls a function with the module's name."""

    def __init__(self, loader: Any, action: Callable[[str], None]) -> None:
        self._loader, self._action = loader, action

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        if self._loader:  # A namespace package has none.
            self._loader.exec_module(module)
        self._action(module.__name__)


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with a library's module: now if it is loaded, or else once it is imported."""
    if name in sys.modules:
        action(sys.modules[name])
        return

    class Finder:
        @staticmethod
        def find_spec(wanted: str, path: Any = None, target: Any = None) -> Any:
            spec = importlib.machinery.PathFinder.find_spec(name, path) if wanted == name else None
            if spec:
                notifying: Any = _NotifyingLoader(spec.loader, lambda _: action(sys.modules[name]))
                spec.loader = notifying
            return spec

    sys.meta_path.insert(0, Finder)
