"""Getting the calls of CrewAI's model clients to the gateway."""

from __future__ import annotations

import functools
import json
import os
import pkgutil
import re
from typing import Any

SPARE_VARIABLES = "CREWGATE_SPARE_VARIABLES"
"""Holds, as JSON by a model's prefix, the variables of each provider that is not set up."""

_NO_MODEL = re.compile(r"(/\w+)(:\w*[gG]enerateContent)")


def set_provider_variables_on_demand() -> None:
    """Once the crew names a model whose provider is not set up, point that one at the gateway.

    Left with no key, each client fails in words of its own, or goes looking for credentials.
    """
    spares = json.loads(os.environ.pop(SPARE_VARIABLES, "{}"))
    llm: Any = pkgutil.resolve_name("crewai.llm:LLM")
    method = "__new__" if "__new__" in vars(llm) else "__init__"
    build = getattr(llm, method)

    @functools.wraps(build)
    def lending(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        model = str(args[0] if args else kwargs.get("model", ""))
        for name, value in spares.get(kwargs.get("provider") or _prefix(model), {}).items():
            os.environ.setdefault(name, value)
        return build(first, *args, **kwargs)

    setattr(llm, method, staticmethod(lending) if method == "__new__" else lending)


def _prefix(model: str) -> str:
    if "/" in model:
        return model.partition("/")[0].lower()
    return next((name for name in ("claude", "gemini") if model.startswith(name)), "openai")


def complete_gemini_request(request: Any, model: str) -> None:
    """Given any address, the LiteLLM of CrewAI 0.203 leaves out the model and misplaces the key."""
    url = str(request.url)
    if "/models/" not in url and _NO_MODEL.search(url):
        name = model.rpartition("/")[2]
        request.url = type(request.url)(_NO_MODEL.sub(lambda m: f"{m[1]}/models/{name}{m[2]}", url))
        if bearer := request.headers.pop("authorization", None):
            request.headers["x-goog-api-key"] = bearer.removeprefix("Bearer ")
