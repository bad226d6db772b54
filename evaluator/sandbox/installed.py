"""Finds the source folders whose code a Python environment of the user's own holds."""

import json
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

from evaluator.errors import CannotEvaluate

_SECONDS = 60
_QUERY = """
import importlib.metadata, json, sys
origins = (each.read_text("direct_url.json") for each in importlib.metadata.distributions())
print(json.dumps([sys.path, [json.loads(each)["url"] for each in origins if each]]))
"""


def installed_folders(python: Path) -> set[Path]:
    """Return the folders on the interpreter's path, and those that packages were installed from.

    Raises CannotEvaluate if the interpreter cannot say.
    """
    try:
        asked = subprocess.run(
            [python, "-I", "-B", "-c", _QUERY],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_SECONDS,
        )
        path, urls = json.loads(asked.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        raise CannotEvaluate(f"{python} could not list the packages that it has.") from None
    sources = (unquote(url.path) for url in map(urlsplit, urls) if url.scheme == "file")
    return {Path(folder).resolve() for folder in (*path, *sources)}
