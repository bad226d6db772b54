"""Helpers that the state-reading commands share: paths, parameters and their error."""

import json
import os
import re
import urllib.parse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..context import TrialContext

PARAMETER = r":(?P<name>[A-Za-z_]\w*)"
VARIABLE = r"\$(?P<brace>\{)?(?P<variable>[A-Za-z_]\w*)(?(brace)\})"
_URL_SYNTAX = "%/:=&?~#+!$,;'@()*[]"


class CannotReadState(Exception):
    """The state for a check could not be read. The message is a clause that says why."""


def path_in_project(context: TrialContext, path: str) -> Path:
    """Resolve a path in the trial's copy of the project.

    A path that leads outside the copy is refused, because other trials would share that file.
    """
    found = Path(os.path.normpath(context.root / path))
    if not found.is_relative_to(context.root):
        raise CannotReadState("the path leads out of the project")
    return found


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fill_in(template: str, parameters: Mapping[str, Any], variables: Mapping[str, str]) -> str:
    """Fill in variables and parameters in one pass, so that no value is itself expanded."""

    def value(found: re.Match[str]) -> str:
        if name := found["variable"]:
            if name not in variables:
                raise CannotReadState(
                    f"the trial has no variable {name}. List it under the suite's `env`"
                )
            return variables[name]
        if found["name"] not in parameters:
            return found[0]
        text = as_text(parameters[found["name"]])
        # A server may treat these as relative path segments, however they are escaped.
        if text in (".", ".."):
            raise CannotReadState(
                f'`{found["name"]}` is "{text}", which would change the URL\'s path'
            )
        return urllib.parse.quote(text, safe="")

    return re.sub(f"{VARIABLE}|{PARAMETER}", value, template)


def quote_url(url: str) -> str:
    """Percent-encode the characters that a URL cannot hold, and leave its syntax as it is."""
    return urllib.parse.quote(url, safe=_URL_SYNTAX)
