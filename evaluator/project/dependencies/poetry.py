"""Poetry's own notation, and its lock, in standard terms."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from evaluator.project.dependencies.model import TomlTable, table

_CLAUSE = re.compile(r"(\^|~=|~|[<>=!]=?|)\s*v?(\d[\w.*+!-]*)")


def main_requirements(document: TomlTable) -> list[str]:
    return list(_requirements(table(document, "tool.poetry.dependencies"), optional=False))


def extras(document: TomlTable) -> TomlTable:
    main = table(document, "tool.poetry.dependencies")
    everything = {canonicalize_name(name): entry for name, entry in main.items()}

    def entries(names: list[str]) -> TomlTable:
        return {name: everything.get(canonicalize_name(name), "*") for name in names}

    return {
        extra: list(_requirements(entries(names), optional=True))
        for extra, names in table(document, "tool.poetry.extras").items()
    }


def groups(document: TomlTable) -> TomlTable:
    return {
        name: [
            *({"include-group": other} for other in group.get("include-groups", [])),
            *_requirements(table(group, "dependencies"), optional=False),
        ]
        for name, group in table(document, "tool.poetry.group").items()
    }


def indexes(document: TomlTable) -> list[TomlTable]:
    return [
        {"name": each["name"], "url": each["url"], "explicit": each.get("priority") == "explicit"}
        for each in table(document, "tool.poetry").get("source", [])
        if "url" in each
    ]


def sources(document: TomlTable) -> TomlTable:
    """The index that each package must come from, as `tool.uv.sources` says it."""
    main = table(document, "tool.poetry")
    known = {index["name"].lower(): index["name"] for index in indexes(document)}
    return {
        name: {"index": index}
        for holder in (*table(main, "group").values(), main)
        for name, details in _details(holder).items()
        if (index := known.get(details.get("source", "").lower()))
    }


def enriched(needed: Requirement, document: TomlTable) -> Requirement:
    """Since Poetry 2, its own table may say where a package of the standard one comes from."""
    main = _details(table(document, "tool.poetry"))
    url = _url(main.get(canonicalize_name(needed.name), {}))
    return at_url(needed, url) if url and not needed.url else needed


def at_url(needed: Requirement, url: str) -> Requirement:
    moved = Requirement(str(needed))
    moved.url, moved.specifier = url, SpecifierSet()
    return moved


def _details(holder: TomlTable) -> dict[str, TomlTable]:
    entries = table(holder, "dependencies").items()
    return {canonicalize_name(name): entry for name, entry in entries if isinstance(entry, dict)}


def required_python(document: TomlTable) -> str:
    return specifier(table(document, "tool.poetry.dependencies").get("python", ""))


def specifier(constraint: str) -> str:
    """`^1.2` as `>=1.2,<2`. The standard has no "or", so the last alternative stands."""
    clauses = []
    for operator, version in _CLAUSE.findall(constraint.split("|")[-1]):
        if operator in ("^", "~"):
            release = Version(version).release
            leading = next((i for i, part in enumerate(release) if part), len(release) - 1)
            place = leading if operator == "^" else min(1, len(release) - 1)
            ceiling = ".".join(map(str, [*release[:place], release[place] + 1]))
            clauses.append(f">={version},<{ceiling}")
        else:
            clauses.append(("==" if operator in ("", "=") else operator) + version)
    return ",".join(clauses)


def _requirements(entries: TomlTable, *, optional: bool) -> Iterator[str]:
    for name, entry in entries.items():
        for option in entry if isinstance(entry, list) else [entry]:
            details = option if isinstance(option, dict) else {"version": option}
            if name != "python" and (optional or not details.get("optional")):
                yield _requirement(name, details)


def _requirement(name: str, details: TomlTable) -> str:
    name += f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    name += f" @ {url}" if (url := _url(details)) else specifier(details.get("version", ""))
    markers = [
        f"python_{'full_' if version.count('.') > 1 else ''}version {operator} '{version}'"
        for operator, version in _CLAUSE.findall(specifier(details.get("python", "")))
    ]
    markers += [f"sys_platform == '{details['platform']}'"] if "platform" in details else []
    markers += [f"({details['markers']})"] if "markers" in details else []
    return f"{name} ; {' and '.join(markers)}" if markers else name


def _url(details: TomlTable) -> str | None:
    if "git" in details:
        revision = details.get("rev") or details.get("tag") or details.get("branch")
        return _git_url(details["git"], revision, details.get("subdirectory"))
    return f"file:{quote(details['path'])}" if "path" in details else details.get("url")


def _git_url(url: str, revision: str | None, subdirectory: str | None) -> str:
    url = url if "://" in url else "ssh://" + url.replace(":", "/", 1)
    url += f"@{revision}" if revision else ""
    return f"git+{url.removeprefix('git+')}" + (
        f"#subdirectory={subdirectory}" if subdirectory else ""
    )


def lock_constraints(lock: TomlTable) -> Iterator[str]:
    """Older locks do not say which packages a platform or a group needs, so uv works that out."""
    by_name: defaultdict[str, list[TomlTable]] = defaultdict(list)
    for package in lock.get("package", []):
        if table(package, "source").get("type", "legacy") == "legacy":
            by_name[canonicalize_name(package["name"])].append(package)
    for name, packages in by_name.items():
        if len(packages) == 1:
            hashes = "".join(f" --hash={file['hash']}" for file in packages[0].get("files", []))
            yield f"{name}=={packages[0]['version']}{hashes}"
        elif all(markers := [_main_marker(package) for package in packages]):
            for package, marker in zip(packages, markers, strict=True):
                yield f"{name}=={package['version']} ; {marker}"
        else:
            versions = sorted(Version(package["version"]) for package in packages)
            yield f"{name}>={versions[0].public},<={versions[-1].public}"


def lock_commits(lock: TomlTable) -> Iterator[tuple[str, str]]:
    """The name and exact commit of each package that comes from git."""
    for package in lock.get("package", []):
        if (source := table(package, "source")).get("type") == "git":
            url = _git_url(source["url"], source["resolved_reference"], source.get("subdirectory"))
            yield canonicalize_name(package["name"]), url


def _main_marker(package: TomlTable) -> str:
    markers = package.get("markers", "")
    return str(markers.get("main", "") if isinstance(markers, dict) else markers)
