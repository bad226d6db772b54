"""Reads a project's TOML, YAML and JSON files.

A file that cannot be read or parsed counts as empty here. The crew will fail on it in the sandbox,
where the real error is reported.
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyjson5
import yaml

from evaluator.text import decode

_MAX_BYTES = 2_000_000


def read_document(path: Path) -> dict[str, Any]:
    """Return the mapping in a TOML, YAML, JSON or JSONC file, or an empty one."""
    try:
        text = decode(path.read_bytes()) if path.stat().st_size < _MAX_BYTES else ""
        if path.suffix == ".toml":
            data = tomllib.loads(text)
        elif path.suffix in (".json", ".jsonc"):
            data = pyjson5.decode(text)
        else:
            data = yaml.safe_load(text)
    except (OSError, ValueError, RecursionError, yaml.YAMLError, pyjson5.Json5Exception):
        return {}
    return data if isinstance(data, dict) else {}


def table(data: Any, *keys: str) -> dict[str, Any]:
    """Return the mapping nested under these keys, or an empty one if there is none."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def sequence(data: Any) -> list[Any]:
    """Return the value if it is a list, and an empty list otherwise."""
    return data if isinstance(data, list) else []


def mappings(data: Any) -> Iterator[dict[str, Any]]:
    """Yield every mapping at any depth. One that a YAML alias repeats is yielded once."""
    waiting, seen = [data], set()
    for item in waiting:
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            waiting.extend(item.values() if isinstance(item, dict) else item)
            if isinstance(item, dict):
                yield item
