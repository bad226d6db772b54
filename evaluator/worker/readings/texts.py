"""Reads a file, an HTTP endpoint or a command's output for a `state` check."""

import os
import re
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from ..context import TrialContext
from .common import CannotReadState, as_text, fill_in, path_in_project, quote_url
from .origins import is_untouched, refuse_if_written_elsewhere, written_instead
from .scripts import missing_script, refuse_script_that_runs_nothing

_MAX_BYTES = 2**20
_LOG_BYTES = 2048
# With a wildcard, a variable or a second command, it may read more than the files that it names.
_READS_FILES = re.compile(r"(?:grep|test|\[|cat|head|tail|jq|ls|wc) [^;&*$`\n]*")


def file(
    context: TrialContext, *, path: str, as_written: str, working_directory: str | None
) -> dict[str, Any]:
    """Return the text of a file in the project. `as_written` is its path in the suite."""
    if not (found := path_in_project(context, path)).exists():
        return {"missing": True, "unread": written_instead(context, as_written, working_directory)}
    refuse_if_written_elsewhere(context, found, as_written, working_directory)
    if not found.is_file():
        raise CannotReadState("it is not an ordinary file")
    with found.open("rb") as content:
        data = content.read(_MAX_BYTES + 1)
    origin = {"untouched": is_untouched(context, found), "inherited": _kept(context, found, data)}
    return origin | _text(data)


def http(
    context: TrialContext,
    *,
    url: str,
    headers: dict[str, str],
    parameters: dict[str, Any],
    seconds: float,
) -> dict[str, Any]:
    """Send a GET request, and return the response's status code and text."""
    address = quote_url(fill_in(url, parameters, os.environ))
    if not address.startswith(("http://", "https://")):
        raise CannotReadState("the URL does not start with http:// or https://")
    sent = {name: fill_in(value, {}, os.environ).strip() for name, value in headers.items()}
    # Redirects are not followed, so a token in a header only goes to the URL that was given.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    with opener.open(urllib.request.Request(address, headers=sent), timeout=seconds) as response:
        return {"code": response.status, **_text(response.read(_MAX_BYTES + 1))}


def command(
    context: TrialContext,
    *,
    line: str | list[str],
    folder: str,
    parameters: dict[str, Any],
    seconds: float,
) -> dict[str, Any]:
    """Run a command in the project, and return its exit code, its output and the end of its log."""
    refuse_script_that_runs_nothing(line, path_in_project(context, folder))
    # Use files, because a server that the command leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            ended = subprocess.run(
                line,
                shell=isinstance(line, str),
                cwd=path_in_project(context, folder),
                env=os.environ | {name: as_text(value) for name, value in parameters.items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise CannotReadState(f"it took over {seconds:g} s. Raise `timeout_seconds`") from None
        log = _last_lines(errors) or _last_lines(output)
        output.seek(0)
        reading = {"code": ended.returncode, "log": log, **_text(output.read(_MAX_BYTES + 1))}
    where = path_in_project(context, folder)
    read = _files_read(line, where, context.root)
    untouched = bool(read) and all(is_untouched(context, file) for file in read)
    return {**reading, "missing_script": missing_script(line, where), "untouched": untouched}


def _files_read(line: str | list[str], folder: Path, root: Path) -> list[Path]:
    """Return the project's files that a command names, if all that it does is to read them."""
    text = line if isinstance(line, str) else " ".join(line)
    if not _READS_FILES.fullmatch(text.strip()):
        return []
    named = (folder / word for word in re.findall(r"[\w./-]{1,200}", text) if ".." not in word)
    return [path for path in named if path.is_relative_to(root) and path.is_file()]


def _kept(context: TrialContext, file: Path, data: bytes) -> int:
    """Return how many characters came with the project, if lines were only added after them."""
    original = context.original / file.relative_to(context.root)
    if not (original.is_file() and original.stat().st_size < len(data)):
        return 0
    old = original.read_bytes()
    is_kept = old.endswith(b"\n") and data.startswith(old)
    return len(old.decode("utf-8-sig", errors="replace")) if is_kept else 0


def _text(data: bytes) -> dict[str, Any]:
    if len(data) > _MAX_BYTES:
        return {"unread": "it is over 1 MB"}
    try:
        return {"text": data.decode("utf-8-sig")}
    except UnicodeDecodeError:
        return {"unread": "it is not UTF-8 text"}


def _last_lines(stream: Any) -> str:
    """Return the last whole lines of a stream. Redaction would not recognise half of a secret."""
    start = stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LOG_BYTES))
    text: str = stream.read().decode(errors="replace")
    return (text.partition("\n")[2] if start else text).strip()
