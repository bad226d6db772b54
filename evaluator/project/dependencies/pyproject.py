"""Dependencies that a pyproject.toml declares, and those of the folders that it points to."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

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
    file = folder / "pyproject.toml"
    document = read_toml(file)
    project = table(document, "project")
    always = (project.get("dependencies") or poetry.main_requirements(document)) if main else []
    if not isinstance(always, list):
        raise CannotEvaluate(f'{file}: `dependencies` must be a list, like `["crewai"]`.')
    optional = poetry.extras(document) | project.get("optional-dependencies", {})
    grouped = poetry.groups(document) | document.get("dependency-groups", {})
    lines = [
        *always,
        *(line for name in extras for line in _chosen(name, optional, "extra", file)),
        *(line for name in groups for line in _chosen(name, grouped, "group", file)),
    ]
    return [poetry.enriched(requirement(line, file), document) for line in lines]


def _chosen(
    name: str, choices: TomlTable, kind: str, file: Path, within: tuple[str, ...] = ()
) -> Iterator[str]:
    key, known = canonicalize_name(name), {canonicalize_name(k): v for k, v in choices.items()}
    if key not in known:
        advice = suggest(name, choices) if choices else "It declares none."
        raise CannotEvaluate(f"{file} has no {kind} `{name}`. {advice}")
    if key in within:
        raise CannotEvaluate(f"{file}: the {kind} `{name}` includes itself. Remove an include.")
    for item in known[key]:
        if isinstance(item, dict):
            yield from _chosen(item["include-group"], choices, kind, file, (*within, key))
        else:
            yield item


def add_project(
    found: Dependencies,
    folder: Path,
    extras: Iterable[str] = (),
    groups: Iterable[str] = (),
    *,
    main: bool = True,
) -> None:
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
    """What is installed has no extras or groups left, and uv refuses a source that names one."""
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
    """What a path dependency needs is installed first, so that an edit to it costs little."""
    is_new = found.add_local(path, extras, marker, named_in=named_in)
    if is_new and not found.resolved and not marker and _is_static(path):
        add_project(found, path.resolve(), extras)


def _is_static(folder: Path) -> bool:
    """Whether reading is enough to know a project's dependencies."""
    document = _document(folder)
    project = table(document, "project")
    computed = any("dependencies" in key for key in project.get("dynamic", []))
    return bool(table(document, "tool.poetry") or (project and not computed))


def add_settings(found: Dependencies, folder: Path) -> None:
    """Any project can say where packages are. As in uv, only the outermost sets the rules."""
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
    """The uv workspace that a project belongs to, or else its own folder."""
    for parent in (folder, *folder.parents):
        if folder in members(parent):
            return parent
        if (parent / ".git").exists():
            break
    return folder


def members(root: Path) -> list[Path]:
    workspace = table(_document(root), "tool.uv.workspace")
    matching = {
        key: {path.resolve() for glob in workspace.get(key, []) for path in _glob(root, glob)}
        for key in ("members", "exclude")
    }
    return sorted({root} | (matching["members"] - matching["exclude"])) if workspace else []


def _glob(root: Path, pattern: str) -> Iterable[Path]:
    return root.glob(pattern) if Path(pattern).parts else [root]


def _sources(folder: Path) -> dict[str, tuple[Path, TomlTable | list[TomlTable]]]:
    """Each `tool.uv.sources` entry, with the folder that its paths start from."""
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
