"""Translates Poetry's dependency tables and lock file into standard requirements."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise, zip_longest
from urllib.parse import quote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version
from poetry.core.constraints.version import VersionRange, VersionRangeConstraint, parse_constraint
from poetry.core.packages.utils.utils import create_nested_marker

from evaluator.project.dependencies.model import TomlTable, table

_MAX_EXCLUSIONS = 200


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
    """Return the index that each package must come from, in the form of `tool.uv.sources`."""
    main = table(document, "tool.poetry")
    known = {index["name"].lower(): index["name"] for index in indexes(document)}
    return {
        name: {"index": index}
        for holder in (*table(main, "group").values(), main)
        for name, details in _details(holder).items()
        if (index := known.get(details.get("source", "").lower()))
    }


def enriched(needed: Requirement, document: TomlTable) -> Requirement:
    """Add the URL that `tool.poetry.dependencies` gives for a standard requirement (Poetry 2)."""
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
    """Translate a Poetry constraint into a standard one, such as `^1.2` into `>=1.2,<2.0`.

    The standard has no `||`, so alternatives become one range from the lowest to the highest, with
    the versions between them excluded.
    """
    ranges = parse_constraint(constraint or "*").flatten()
    if not ranges:
        raise ValueError(f"no version satisfies `{constraint}`")
    if len(ranges) == 1:
        return _standard(ranges[0])
    first, last = ranges[0], ranges[-1]
    span = VersionRange(first.min, last.max, first.include_min, last.include_max)
    gaps = (clause for pair in pairwise(ranges) for clause in _exclusions(*pair))
    return ",".join(filter(None, [_standard(span), *gaps]))


def _standard(allowed: VersionRangeConstraint) -> str:
    if allowed.is_any():
        return ""
    return f"=={allowed}" if allowed.min == allowed.max else str(allowed)


def _exclusions(below: VersionRangeConstraint, above: VersionRangeConstraint) -> list[str]:
    """Return `!=` clauses for the gap between two ranges.

    Only one version or whole series, such as `2.*`, can be excluded. A gap like the one from 1.3
    to 2.0 has no standard spelling, and stays allowed.
    """
    start, end = Version(str(below.max)), Version(str(above.min))
    if start == end and not above.include_min:
        return [f"!={start}"]
    if below.include_max or not above.include_min:
        return []
    low, high = zip(*zip_longest(start.release, end.release, fillvalue=0), strict=True)
    place = next((i for i in range(len(low)) if low[i] != high[i]), None)
    if place is None or any(low[place + 1 :]):
        return []
    series = ((*low[:place], number) for number in range(low[place], high[place]))
    return [f"!={'.'.join(map(str, each))}.*" for each in islice(series, _MAX_EXCLUSIONS)]


def _requirements(entries: TomlTable, *, optional: bool) -> Iterator[str]:
    for name, entry in entries.items():
        for option in entry if isinstance(entry, list) else [entry]:
            details = option if isinstance(option, dict) else {"version": option}
            if name != "python" and (optional or not details.get("optional")):
                yield _requirement(name, details)


def _requirement(name: str, details: TomlTable) -> str:
    name += f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    name += f" @ {url}" if (url := _url(details)) else specifier(details.get("version", ""))
    python = create_nested_marker("python_version", parse_constraint(details.get("python", "*")))
    markers = [f"({python})"] if python else []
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
    """Yield the locked versions as constraints.

    They are not requirements, because older locks do not say which packages a platform or a group
    needs. uv works that out.
    """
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
    """Yield the name of each package that comes from git, with the URL of its exact commit."""
    for package in lock.get("package", []):
        if (source := table(package, "source")).get("type") == "git":
            url = _git_url(source["url"], source["resolved_reference"], source.get("subdirectory"))
            yield canonicalize_name(package["name"]), url


def _main_marker(package: TomlTable) -> str:
    markers = package.get("markers", "")
    return str(markers.get("main", "") if isinstance(markers, dict) else markers)
