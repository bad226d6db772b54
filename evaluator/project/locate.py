"""Finds a project's entry point by reading its source, without importing the user's code."""

import ast
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from evaluator.errors import BadUsage
from evaluator.project import crewai, readers
from evaluator.project.crewai.launchers import EntryPointReview
from evaluator.project.entry_points import (
    DEFINITION_SUFFIXES,
    EntryPoint,
    common_folder,
    dependency_folder,
    relative,
    repository_of,
)
from evaluator.project.files import project_files
from evaluator.project.frameworks import FRAMEWORKS
from evaluator.project.model import Project
from evaluator.project.outline import EntryPointOutline
from evaluator.project.source import SourceFile, SourceTree
from evaluator.project.syntax import methods, walk
from evaluator.text import listing, suggest

_SUFFIXES = (".py", *DEFINITION_SUFFIXES)
_MAX_LISTED = 30

SourceTreeFactory = Callable[[Path], SourceTree]
"""Returns the source tree under a folder. Share a cached one to parse each file only once."""


def locate(suite_dir: Path, crew: str | None, sources: SourceTreeFactory | None = None) -> Project:
    """Return the project that the suite's `crew` key names, or else the only one that is found."""
    suite_dir, sources = suite_dir.resolve(), sources or cache(SourceTree)
    if crew is None:
        entry = _discover(suite_dir, sources)
    else:
        entry = _named(suite_dir, crew.strip(), sources)
    top = _top(suite_dir, entry.file)
    folder = entry.file.parent
    home = dependency_folder(folder, top) or (
        suite_dir if folder.is_relative_to(suite_dir) else folder
    )
    root = common_folder(home, suite_dir)
    return Project(
        root=root,
        home=home,
        entry=entry.crew_key_from(root),
        members=readers.members(sources(top), entry),
    )


def entry_point_of(project: Project) -> EntryPoint:
    """Return the project's entry point, with an absolute path."""
    place, _, name = project.entry.partition(":")
    return EntryPoint(project.root / place, name)


def outline(project: Project, sources: SourceTreeFactory = SourceTree) -> EntryPointOutline:
    """Read the project in the detail that a first suite needs. This is slower than `locate`."""
    entry = entry_point_of(project)
    source = sources(_top(project.root, entry.file))
    return readers.outline(source, entry, _files_without_tests(project.home), project.members)


def review_entry_point(
    project: Project, sources: SourceTreeFactory = SourceTree
) -> EntryPointReview:
    """Return what the entry point does besides running the crew, and what lies beneath it."""
    entry = entry_point_of(project)
    source = sources(_top(project.root, entry.file))
    return crewai.review(source, entry, _files_without_tests(project.home))


def has_unnamed_tools(project: Project) -> bool:
    """Return whether the project has tools whose names are known only when it runs."""
    entry = entry_point_of(project)
    return crewai.has_unnamed_tools(SourceTree(_top(project.root, entry.file)), entry)


def _files_without_tests(folder: Path) -> list[Path]:
    return [folder / file for file in project_files(folder) if not _is_test(file)]


def _top(suite_dir: Path, file: Path) -> Path:
    """Return the highest folder that can hold files of the project."""
    shared = common_folder(file.parent, suite_dir)
    return repository_of(shared) or shared


def _folders_to_search(suite_dir: Path) -> list[Path]:
    """Return the suite's folder, and the project around it if the suite is in a subfolder."""
    top = repository_of(suite_dir) or suite_dir
    return list(dict.fromkeys([suite_dir, dependency_folder(suite_dir, top) or suite_dir]))


def _discover(suite_dir: Path, sources: SourceTreeFactory) -> EntryPoint:
    for folder in _folders_to_search(suite_dir):
        source = sources(repository_of(folder) or folder)
        files = _files_without_tests(folder)
        found = readers.discover(source, files)
        if 1 < len(found) <= _MAX_LISTED:
            found = [each for entry in found for each in _without_web(source, entry, files)]
        found = sorted(set(found), key=_likeliest_first)
        if len(found) == 1:
            return found[0]
        if found:
            raise _several_crews_error([entry.crew_key_from(suite_dir) for entry in found])
    raise _no_crew_error(folder, readers.files_using_a_framework(source, files), suite_dir)


def _without_web(source: SourceTree, entry: EntryPoint, files: list[Path]) -> Sequence[EntryPoint]:
    """Replace a web handler with what it starts. Several pages and routes may share one crew."""
    review = crewai.review(source, entry, files)
    if not (review.is_web_handler and review.beneath):
        return [entry]
    return [each for inner in review.beneath for each in _without_web(source, inner, files)]


def _likeliest_first(entry: EntryPoint) -> tuple[bool, EntryPoint]:
    return entry.file.stem not in ("main", "app", "crew"), entry


def _no_crew_error(folder: Path, suspects: list[SourceFile], suite_dir: Path) -> BadUsage:
    summary = f"No crew, flow or agent was found in {folder}."
    if not suspects:
        titles = [framework.adapter.title for framework in FRAMEWORKS]
        return BadUsage(
            f"{summary} No Python file there imports {listing(titles, 'or')}, apart from "
            "tests. Run crewgate in the crew's own folder, or name a plain function with "
            "`crew: file.py:name`. A notebook must first be exported to a script."
        )
    if broken := [relative(module.path, suite_dir) for module in suspects if not module.parses]:
        summary += f" It may be in {listing(broken, 'or')}, which is not valid Python."
    return BadUsage(
        f"{summary} Name it with `crew: file.py:name` in the suite, or with `crewgate init --crew`."
    )


def _is_test(file: Path) -> bool:
    in_tests = not {"test", "tests"}.isdisjoint(file.parts[:-1])
    return in_tests or file.stem.startswith("test_") or file.stem.endswith(("_test", "conftest"))


def _several_crews_error(crew_keys: list[str]) -> BadUsage:
    lines = [f"  {key}" for key in crew_keys[:_MAX_LISTED]]
    if len(crew_keys) > _MAX_LISTED:
        lines.append(f"  ... and {len(crew_keys) - _MAX_LISTED} more")
    advice = (
        f"Choose one with `crew: {crew_keys[0]}` in the suite, or with `crewgate init --crew`. "
        "A suite tests one entry point, so give each its own with `-c FILE`."
    )
    return BadUsage(
        "\n".join([f"There are {len(crew_keys)} ways to start a crew:", *lines, advice])
    )


def _named(suite_dir: Path, crew: str, sources: SourceTreeFactory) -> EntryPoint:
    place, _, name = crew.replace("\\", "/").partition(":")
    file = _file(suite_dir, place) if place.endswith(_SUFFIXES) else _module(suite_dir, place)
    source = sources(_top(suite_dir, file))
    if readers.is_langgraph_manifest(file):
        return _manifest_entry(source, suite_dir, file, name)
    if file.suffix != ".py" and name:
        raise BadUsage(f"`crew: {crew}` names a part of a definition. Write `crew: {place}`.")
    if name:
        _check_name(source.module(file), name, place)
    return EntryPoint(file, name)


def _manifest_entry(source: SourceTree, suite_dir: Path, file: Path, name: str) -> EntryPoint:
    choices = readers.manifest_graphs(source, file)
    if not choices:
        raise BadUsage(f"{file.name} lists nothing to run: it needs a mapping under `graphs`.")
    if name and name not in choices:
        raise BadUsage(f"{file.name} does not list `{name}`. {suggest(name, choices)}")
    if not name and len(choices) > 1:
        raise _several_crews_error(
            [EntryPoint(file, choice).crew_key_from(suite_dir) for choice in choices]
        )
    return EntryPoint(file, name)


def _file(suite_dir: Path, place: str) -> Path:
    file = (suite_dir / place).resolve()
    if file.is_file():
        return file
    folder = _folders_to_search(suite_dir)[-1]
    alike = [folder / other for other in project_files(folder) if other.suffix == file.suffix]
    moved = [other for other in alike if other.name == file.name]
    choices = [relative(other, suite_dir) for other in moved or alike]
    raise BadUsage(
        f"`crew` names {place}, and there is no such file. Its path starts from the suite's "
        f"folder. {suggest(place, choices) if choices else ''}".rstrip()
    )


def _module(suite_dir: Path, place: str) -> Path:
    parts = tuple(place.split("."))
    if not all(part.isidentifier() for part in parts) or not place:
        raise BadUsage(
            f"`crew: {place}` is neither a file nor a module. Write `file.py:name`, "
            "`module:name`, or the path of a script or of a JSON or YAML definition."
        )
    folder = _folders_to_search(suite_dir)[-1]
    source = SourceTree(folder)
    for base in (suite_dir, suite_dir / "src", folder, folder / "src"):
        if file := source.file_of(base, parts):
            return file
    modules = {
        folder / file: file.with_suffix("").as_posix().replace("/", ".").removesuffix(".__init__")
        for file in project_files(folder)
        if file.suffix == ".py"
    }
    deeper = [file for file, name in modules.items() if name.endswith(f".{place}")]
    if len(deeper) == 1:
        return deeper[0]
    choices = [modules[file].removeprefix("src.") for file in deeper or modules]
    advice = suggest(place, choices) if choices else ""
    raise BadUsage(
        f"`crew` names the module `{place}`, which is not in {folder}. {advice}".rstrip()
    )


def _check_name(module: SourceFile, name: str, place: str) -> None:
    """Raise an error only if the source proves that the file does not define this name."""
    top, _, member = name.partition(".")
    if not module.parses or any(star.endswith("*") for star in module.imports):
        return
    if top not in _bound_names(module):
        choices = [known for known in module.definitions if known.isidentifier()]
        advice = suggest(top, choices) if choices else ""
        raise BadUsage(
            f"{place} does not define `{top}` for others to import. {advice} "
            f"To run the file as a script, write `crew: {place}`.".replace("  ", " ")
        )
    found = module.lookup(top)
    if member and found and isinstance(found.node, ast.ClassDef) and not found.node.bases:
        wanted = member.partition(".")[0]
        stored = {node.attr for node in walk(found.node) if isinstance(node, ast.Attribute)}
        if (known := methods(found.node)) and wanted not in {*known, *stored}:
            raise BadUsage(f"`{top}` in {place} has no method `{wanted}`. {suggest(wanted, known)}")


def _bound_names(module: SourceFile) -> set[str]:
    unpacked = (s for s in module.statements if isinstance(s, ast.Assign | ast.For | ast.Match))
    targets = (node for statement in unpacked for node in walk(statement))
    stored = {n.id for n in targets if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return {*module.definitions, *module.imports, *stored}
