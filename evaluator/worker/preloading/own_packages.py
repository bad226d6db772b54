"""Recognises the user's own code among the installed packages."""

from __future__ import annotations

import importlib.metadata
import json
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit


class OwnPackages:
    """The packages that were installed from the user's disk, such as path dependencies."""

    def __init__(self) -> None:
        self._files: set[Path] = set()
        self._sources: set[Path] = set()
        for package in importlib.metadata.distributions():
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            if (url := urlsplit(origin.get("url", ""))).scheme == "file":
                self._files.update(Path(str(file.locate())) for file in package.files or ())
                self._sources.add(Path(unquote(url.path)))

    def include(self, module: ModuleType) -> bool:
        """Say whether one of them installed the module, or has it in its source folder."""
        if not (name := getattr(module, "__dict__", {}).get("__file__")):
            return False
        file = Path(name)
        if "site-packages" in file.parts:  # The environment may be inside a source folder.
            return file in self._files
        return not self._sources.isdisjoint(file.parents)
