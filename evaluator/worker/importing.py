"""Importing the user's code the way that its own launcher would."""

import importlib
import importlib.util
import runpy
import sys
from pathlib import Path
from types import ModuleType


def extend_path(file: Path | None, root: Path, home: Path) -> None:
    first = [home / "src", home, root]
    if file is not None:
        base = _import_base(file, home)
        first.insert(0, base)
        if base != file.parent:
            # Some packages import their own modules by bare name. Their folder comes after the
            # standard library, or a `types.py` or `email.py` in it would stand in for the real.
            sites = (i for i, folder in enumerate(sys.path) if folder.endswith("-packages"))
            sys.path.insert(next(sites, len(sys.path)), str(file.parent))
    sys.path[:0] = [str(folder) for folder in dict.fromkeys(first) if folder.is_dir()]
    importlib.invalidate_caches()


def _import_base(file: Path, home: Path) -> Path:
    """The folder from which the file has its full dotted name."""
    source = home / "src"
    base = file.parent
    while base not in (home, source) and _can_be_package(base):
        if not ((base / "__init__.py").is_file() or source in base.parents):
            break
        base = base.parent
    return base


def _can_be_package(folder: Path) -> bool:
    # A folder named `crewai` cannot be imported beside the real one.
    return folder.name.isidentifier() and folder.name != "crewai"


def _module_name(file: Path) -> str | None:
    """The name under which `import` finds this very file, if there is one."""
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
    if name := _module_name(file):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(f"_entry_{file.stem}".replace(".", "_"), file)
    assert spec and spec.loader  # noqa: PT018
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_script(file: Path) -> None:
    name = _module_name(file)
    if name and "." in name:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(str(file), run_name="__main__")
