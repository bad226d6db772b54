"""Reading a file, an HTTP endpoint or a command's output."""

import os
import re
import subprocess
import tempfile
import urllib.parse
import urllib.request
from typing import Any

from ..context import TrialContext
from .common import PARAMETER, CannotReadState, as_text, path_in_project

_MOST_BYTES = 2**20
_LOG_BYTES = 2048
_VARIABLE = r"\$(?P<brace>\{)?(?P<variable>[A-Za-z_]\w*)(?(brace)\})"
_URL_SYNTAX = "%/:=&?~#+!$,;'@()*[]"


def file(place: TrialContext, *, path: str) -> dict[str, Any]:
    if not (found := path_in_project(place, path)).exists():
        return {"missing": True}
    if not found.is_file():
        raise CannotReadState("it is not an ordinary file")
    with found.open("rb") as content:
        return _text(content.read(_MOST_BYTES + 1))


def http(
    place: TrialContext,
    *,
    url: str,
    headers: dict[str, str],
    parameters: dict[str, Any],
    seconds: float,
) -> dict[str, Any]:
    address = urllib.parse.quote(_filled(url, parameters), safe=_URL_SYNTAX)
    if not address.startswith(("http://", "https://")):
        raise CannotReadState("the URL does not start with http:// or https://")
    sent = {name: _filled(value, {}).strip() for name, value in headers.items()}
    # With no handler for redirects, a header's token goes nowhere but where it was sent.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    with opener.open(urllib.request.Request(address, headers=sent), timeout=seconds) as response:
        return {"code": response.status, **_text(response.read(_MOST_BYTES + 1))}


def command(
    place: TrialContext,
    *,
    line: str | list[str],
    folder: str,
    parameters: dict[str, Any],
    seconds: float,
) -> dict[str, Any]:
    # Files and not pipes, which a server that the command leaves running would hold open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            ended = subprocess.run(
                line,
                shell=isinstance(line, str),
                cwd=path_in_project(place, folder),
                env=os.environ | {name: as_text(value) for name, value in parameters.items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise CannotReadState(f"it took over {seconds:g} s. Raise `timeout_seconds`") from None
        log = _end(errors) or _end(output)
        output.seek(0)
        return {"code": ended.returncode, "log": log, **_text(output.read(_MOST_BYTES + 1))}


def _filled(template: str, parameters: dict[str, Any]) -> str:
    """In one pass, so that no value is read as a variable or as another parameter."""

    def value(found: re.Match[str]) -> str:
        if name := found["variable"]:
            if name not in os.environ:
                raise CannotReadState(
                    f"the trial has no variable {name}. List it under the suite's `env`"
                )
            return os.environ[name]
        if found["name"] not in parameters:
            return found[0]
        text = as_text(parameters[found["name"]])
        if text in (".", ".."):  # However it is escaped, a server may take it for a step up.
            raise CannotReadState(
                f'`{found["name"]}` is "{text}", which would change the URL\'s path'
            )
        return urllib.parse.quote(text, safe="")

    return re.sub(f"{_VARIABLE}|{PARAMETER}", value, template)


def _text(data: bytes) -> dict[str, Any]:
    if len(data) > _MOST_BYTES:
        return {"unread": "it is over 1 MB"}
    try:
        return {"text": data.decode("utf-8-sig")}
    except UnicodeDecodeError:
        return {"unread": "it is not UTF-8 text"}


def _end(stream: Any) -> str:
    """Whole lines only: half a secret would get past redaction."""
    start = stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LOG_BYTES))
    text: str = stream.read().decode(errors="replace")
    return (text.partition("\n")[2] if start else text).strip()
