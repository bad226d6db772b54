"""Packs the worker's source files to be copied into a sandbox."""

from pathlib import Path

import evaluator

PRIVATE_NAME = "_crewgate"  # Users' projects have packages called `evaluator` too.


def worker_files() -> dict[str, bytes]:
    """Return the files of a folder that runs as `python FOLDER PROJECT SCRATCH`.

    PROJECT holds the project's files, and each trial copies it. SCRATCH is an empty, writable
    folder for those copies.
    """
    package = Path(evaluator.__file__).parent
    files = {
        f"{PRIVATE_NAME}/{path.relative_to(package).as_posix()}": path.read_bytes()
        for part in ("worker", "trace")
        for path in sorted((package / part).rglob("*.py"))
    }
    files[f"{PRIVATE_NAME}/__init__.py"] = b""
    # Python checks import the trace's types by their public name.
    files["crewgate/__init__.py"] = b""
    files["crewgate/trace.py"] = f"from {PRIVATE_NAME}.trace import *\n".encode()
    files["__main__.py"] = f"from {PRIVATE_NAME}.worker.main import main\n\nmain()\n".encode()
    return files
