"""Lenient reading of a project's data files. One that is broken is the sandbox's to report."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from evaluator.text import decode

_LARGEST = 2_000_000
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")


def read_document(path: Path) -> dict[str, Any]:
    """The mapping in a TOML, YAML, JSON or JSONC file, or an empty one."""
    try:
        text = decode(path.read_bytes()) if path.stat().st_size < _LARGEST else ""
        if path.suffix == ".toml":
            data = tomllib.loads(text)
        elif path.suffix in (".json", ".jsonc"):
            data = json.loads(_TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)))
        else:
            data = yaml.safe_load(text)
    except (OSError, ValueError, RecursionError, yaml.YAMLError):
        return {}
    return data if isinstance(data, dict) else {}


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The mapping under these keys, or an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def sequence(data: Any) -> list[Any]:
    return data if isinstance(data, list) else []


def mappings(data: Any) -> Iterator[dict[str, Any]]:
    """Every mapping at any depth, once, however often a YAML alias repeats it."""
    waiting, seen = [data], set()
    for item in waiting:
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            waiting.extend(item.values() if isinstance(item, dict) else item)
            if isinstance(item, dict):
                yield item
