"""Makes CrewAI's model clients send their calls to the gateway."""

from __future__ import annotations

import functools
import json
import os
import pkgutil
import re
from typing import Any

SPARE_VARIABLES = "CREWGATE_SPARE_VARIABLES"
"""The name of an environment variable. It holds JSON that maps a model's prefix to the variables
for its provider, for each provider that has no key.
"""

IGNORE_MAX_RPM = "CREWGATE_IGNORE_MAX_RPM"
"""The name of an environment variable that is set when no real provider is called."""

_NO_MODEL = re.compile(r"(/\w+)(:\w*[gG]enerateContent)")


def set_provider_variables_on_demand() -> None:
    """Point a provider that has no key at the gateway, as soon as the crew names one of its models.

    Otherwise each client fails with a different message, or goes looking for credentials.
    """
    spares = json.loads(os.environ.pop(SPARE_VARIABLES, "{}"))
    llm: Any = pkgutil.resolve_name("crewai.llm:LLM")
    method = "__new__" if "__new__" in vars(llm) else "__init__"
    build = getattr(llm, method)

    @functools.wraps(build)
    def build_with_variables(first: Any, /, *args: Any, **kwargs: Any) -> Any:
        model = str(args[0] if args else kwargs.get("model", ""))
        for name, value in spares.get(kwargs.get("provider") or _prefix(model), {}).items():
            os.environ.setdefault(name, value)
        return build(first, *args, **kwargs)

    setattr(
        llm,
        method,
        staticmethod(build_with_variables) if method == "__new__" else build_with_variables,
    )


def ignore_max_rpm_on_request() -> None:
    """Stop a crew from sleeping for a minute at a time to spare a provider that it never calls."""
    if os.environ.get(IGNORE_MAX_RPM):
        controller: Any = pkgutil.resolve_name("crewai.utilities.rpm_controller:RPMController")
        controller.check_or_wait = lambda _: True


def _prefix(model: str) -> str:
    if "/" in model:
        return model.partition("/")[0].lower()
    return next((name for name in ("claude", "gemini") if model.startswith(name)), "openai")


def complete_gemini_request(request: Any, model: str) -> None:
    """Repair a Gemini request from the LiteLLM that CrewAI 0.203 uses.

    Given a base URL, that version leaves the model out of the path and sends the key in the wrong
    header.
    """
    url = str(request.url)
    if "/models/" not in url and _NO_MODEL.search(url):
        name = model.rpartition("/")[2]
        request.url = type(request.url)(_NO_MODEL.sub(lambda m: f"{m[1]}/models/{name}{m[2]}", url))
        if bearer := request.headers.pop("authorization", None):
            request.headers["x-goog-api-key"] = bearer.removeprefix("Bearer ")
