"""Finds crews, flows and agents that are declared in JSON or YAML instead of Python."""

from pathlib import Path
from typing import Any

from evaluator.project.documents import mappings, read_document, sequence, table
from evaluator.project.reachability import closure

_USUAL_NAMES = ("crew.jsonc", "crew.json", "flow.yaml", "flow.yml", "flow.json")


def definitions(files: list[Path]) -> list[Path]:
    """Return the files that define a crew or flow, except those that another one includes."""
    manifests = [file for file in files if file.name == "pyproject.toml"]
    chosen = [
        file
        for manifest in manifests
        if (name := table(read_document(manifest), "tool", "crewai").get("definition"))
        and (file := (manifest.parent / str(name)).resolve()).is_file()
    ]
    usual = [file for file in files if file.name in _USUAL_NAMES and _declares(read_document(file))]
    inner = {part for file in chosen + usual for part in parts(file)[1:]}
    return [file for file in dict.fromkeys(chosen + usual) if file not in inner]


def is_flow(document: dict[str, Any]) -> bool:
    return str(document.get("schema", "")).startswith("crewai.flow/")


def _declares(document: dict[str, Any]) -> bool:
    return is_flow(document) or {"agents", "tasks"} <= document.keys()


def parts(file: Path) -> list[Path]:
    """Return a definition's file, then the files of the crews, agents and tools that it names."""
    return closure([file], _referred)


def _referred(file: Path) -> list[Path]:
    found = []
    for mapping in mappings({} if file.suffix == ".py" else read_document(file)):
        for name in [*sequence(mapping.get("agents")), mapping.get("manager_agent")]:
            found.append(agent_file(file, str(name)))
        for tool in sequence(mapping.get("tools")):
            name = str(tool).removeprefix("custom:")
            found += [folder / "tools" / f"{name}.py" for folder in file.parents[:2]]
        if isinstance(crew := mapping.get("from_declaration"), str):
            place = (file.parent / crew).resolve()
            found += [place, place / "crew.jsonc", place / "crew.json"]
    return [path for path in found if len(path.name) < 200 and path.is_file()]


def agent_file(crew: Path, name: str) -> Path:
    """Return the path at which a declared crew expects the agent with this name."""
    commented = crew.parent / "agents" / f"{name[:150]}.jsonc"
    return commented if commented.is_file() else commented.with_suffix(".json")
