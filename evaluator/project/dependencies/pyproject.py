"""Reads the dependencies in a pyproject.toml, and in the local packages that it points to."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from evaluator.errors import CannotEvaluate
from evaluator.project.dependencies import poetry
from evaluator.project.dependencies.model import (
    Dependencies,
    TomlTable,
    read_toml,
    requirement,
    table,
)
from evaluator.text import suggest

_UV_INDEXES = ("index", "extra-index-url")
_UV_RULES = (
    *("index-url", "index-strategy", "prerelease", "resolution"),
    *("exclude-newer", "exclude-newer-package", "exclude-dependencies"),
    *("override-dependencies", "constraint-dependencies", "build-constraint-dependencies"),
)


def declared(
    folder: Path, extras: Iterable[str] = (), groups: Iterable[str] = (), *, main: bool = True
) -> list[Requirement]:
    """Return the requirements in a folder's pyproject.toml, with the chosen extras and groups."""
    file = folder / "pyproject.toml"
    document = read_toml(file)
    project = table(document, "project")
    always = (project.get("dependencies") or poetry.main_requirements(document)) if main else []
    if not isinstance(always, list):
        raise CannotEvaluate(f'{file}: `dependencies` must be a list, like `["crewai"]`.')
    optional, grouped = _extras(document), _groups(document)
    lines = [
        *always,
        *(line for name in extras for line in optional[_known(name, optional, "extra", file)]),
        *_in_groups(grouped, [_known(name, grouped, "group", file) for name in groups], file),
    ]
    return [poetry.enriched(requirement(line, file), document) for line in lines]


def optional_requirements(folder: Path) -> Iterator[tuple[str, str, list[Requirement]]]:
    """Yield each extra and group: its key under `sandbox`, its name and its requirements."""
    document = _document(folder)
    for name in _extras(document):
        yield "extras", name, declared(folder, extras=[name], main=False)
    for name in _groups(document):
        yield "groups", name, declared(folder, groups=[name], main=False)


def _extras(document: TomlTable) -> TomlTable:
    return _merged(poetry.extras(document), table(document, "project.optional-dependencies"))


def _groups(document: TomlTable) -> TomlTable:
    return _merged(poetry.groups(document), table(document, "dependency-groups"))


def _merged(from_poetry: TomlTable, standard: TomlTable) -> TomlTable:
    """Join two tables of extras or groups. The standard one wins, however a name is spelt."""
    taken = set(map(canonicalize_name, standard))
    return {k: v for k, v in from_poetry.items() if canonicalize_name(k) not in taken} | standard


def _known(name: str, choices: TomlTable, kind: str, file: Path) -> str:
    """Return the file's own spelling of an extra or group that the suite asks for."""
    for choice in choices:
        if canonicalize_name(choice) == canonicalize_name(name):
            return choice
    advice = suggest(name, choices) if choices else "It declares none."
    raise CannotEvaluate(f"{file} has no {kind} `{name}`. {advice}")


def _in_groups(groups: TomlTable, chosen: list[str], file: Path) -> tuple[str, ...]:
    try:
        return resolve_dependency_groups(groups, *chosen) if chosen else ()
    except ExceptionGroup as errors:
        raise CannotEvaluate(
            f"{file}: correct its dependency groups. {errors.exceptions[0]}"
        ) from errors


def add_project(
    found: Dependencies,
    folder: Path,
    extras: Iterable[str] = (),
    groups: Iterable[str] = (),
    *,
    main: bool = True,
) -> None:
    """Add a folder's declared requirements, following its path dependencies."""
    add_settings(found, folder)
    sources = _sources(folder)
    for needed in declared(folder, extras, groups, main=main):
        name = canonicalize_name(needed.name)
        base, source = sources.get(name, (folder, []))
        options = list(_applying(source, extras, groups))
        if path := _local_path(needed, folder, base, options):
            marker = str(needed.marker or "")
            add_path(found, path, needed.extras, marker, named_in=str(folder / "pyproject.toml"))
            continue
        found.declared.append(str(needed))
        if options:
            found.uv.setdefault("sources", {}).setdefault(name, options)


def _applying(
    source: TomlTable | list[TomlTable], extras: Iterable[str], groups: Iterable[str]
) -> Iterator[TomlTable]:
    """Yield the sources that apply to the chosen extras and groups, without those conditions.

    The file that is given to uv has no extras or groups, and uv rejects a source that names one.
    """
    chosen = {
        "extra": {*map(canonicalize_name, extras)},
        "group": {*map(canonicalize_name, groups)},
    }
    for option in source if isinstance(source, list) else [source]:
        if all(canonicalize_name(option[key]) in chosen[key] for key in chosen if key in option):
            yield {key: value for key, value in option.items() if key not in chosen}


def add_path(
    found: Dependencies, path: Path, extras: Iterable[str], marker: str, *, named_in: str
) -> None:
    """Add a local package, and list its dependencies so that they are installed before it.

    An edit to the package then does not reinstall them.
    """
    is_new = found.add_local(path, extras, marker, named_in=named_in)
    if is_new and not found.resolved and not marker and _is_static(path):
        add_project(found, path.resolve(), extras)


def _is_static(folder: Path) -> bool:
    """Return whether a project's dependencies can be read without running its build."""
    document = _document(folder)
    project = table(document, "project")
    computed = any("dependencies" in key for key in project.get("dynamic", []))
    return bool(table(document, "tool.poetry") or (project and not computed))


def add_settings(found: Dependencies, folder: Path) -> None:
    """Add a folder's uv settings. Any project can add indexes, but only the root sets the rest."""
    for place in dict.fromkeys([folder, workspace_root(folder)]):
        document = _document(place)
        settings = table(document, "tool.uv") | read_toml(place / "uv.toml")
        settings["index"] = [*settings.get("index", []), *poetry.indexes(document)]
        for link in settings.get("find-links", []):
            if "://" in link:
                found.uv.setdefault("find-links", []).append(link)
            else:
                found.find_links.append(place / link)
        for key in _UV_INDEXES:
            for item in settings.get(key, []):
                if item not in found.uv.setdefault(key, []):
                    found.uv[key].append(item)
        if place == workspace_root(found.home):
            found.uv = {key: settings[key] for key in _UV_RULES if key in settings} | found.uv


def workspace_root(folder: Path) -> Path:
    """Return the root of the uv workspace that a project belongs to, or else its own folder."""
    for parent in (folder, *folder.parents):
        if folder in members(parent):
            return parent
        if (parent / ".git").exists():
            break
    return folder


def members(root: Path) -> list[Path]:
    """Return the folders of the uv workspace whose root this is, if it is one."""
    workspace = table(_document(root), "tool.uv.workspace")
    matching = {
        key: {path.resolve() for glob in workspace.get(key, []) for path in _glob(root, glob)}
        for key in ("members", "exclude")
    }
    return sorted({root} | (matching["members"] - matching["exclude"])) if workspace else []


def _glob(root: Path, pattern: str) -> Iterable[Path]:
    return root.glob(pattern) if Path(pattern).parts else [root]


def _sources(folder: Path) -> dict[str, tuple[Path, TomlTable | list[TomlTable]]]:
    """Return each `tool.uv.sources` entry, with the folder that its paths start from."""
    return {
        canonicalize_name(name): (place, source)
        for place in (workspace_root(folder), folder)
        for document in [_document(place)]
        for name, source in (poetry.sources(document) | table(document, "tool.uv.sources")).items()
    }


def _local_path(
    needed: Requirement, folder: Path, base: Path, options: list[TomlTable]
) -> Path | None:
    name = canonicalize_name(needed.name)
    if name == _name(folder):  # As in `all = ["this-project[a,b]"]`.
        return folder
    for option in options:
        if "path" in option:
            return base / str(option["path"])
        if option.get("workspace"):
            return _member(name, folder)
    if needed.url and (needed.url.startswith(("file:", "{root:uri}")) or "://" not in needed.url):
        path = unquote(needed.url).removeprefix("file:").removeprefix("//")
        for root in ("/${PROJECT_ROOT}", "${PROJECT_ROOT}", "{root:uri}"):
            path = path.replace(root, ".")
        return folder / path
    return None


def _member(name: str, folder: Path) -> Path:
    for member in members(workspace_root(folder)):
        if _name(member) == name:
            return member
    raise CannotEvaluate(
        f"{folder / 'pyproject.toml'} takes `{name}` from its workspace, which has no such member. "
        "Check out the whole workspace, or correct `tool.uv.workspace.members`."
    )


def _name(folder: Path) -> str:
    return canonicalize_name(table(_document(folder), "project").get("name", ""))


def _document(folder: Path) -> TomlTable:
    return read_toml(folder / "pyproject.toml")
