"""CrewAI's model objects: the provider that each is for, and the tokens that it counts."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import pkgutil
from collections.abc import Callable
from typing import Any

from ...http import SPARE_VARIABLES
from ...plain import plain
from ...recorder import Recorder

_INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "prompt_token_count")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens", "candidates_token_count")


def lend_variables() -> None:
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


def read_usage(counts: Any) -> dict[str, int]:
    """The framework's own count, which stands only for a call that went round the gateway."""
    fields = plain(counts)

    def first(names: tuple[str, ...]) -> int:
        found = (fields.get(name) for name in names if isinstance(fields, dict))
        return next((number for number in found if number and isinstance(number, int)), 0)

    return {"calls": 1, "input_tokens": first(_INPUT), "output_tokens": first(_OUTPUT)}


class TokenTaps:
    """Until 1.9 at least, no event has a call's tokens. They pass through one of two methods."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._tapped: set[type] = set()

    def install(self) -> None:
        with contextlib.suppress(ImportError, AttributeError):
            kind = pkgutil.resolve_name("crewai.utilities.token_counter_callback:TokenCalcHandler")
            self._tap(kind, "log_success_event", _litellm_counts)

    def watch(self, llm: Any) -> None:
        """A provider's class is imported only when it is used, and may override the method."""
        self._tap(type(llm), "_track_token_usage_internal", _native_counts)

    def _tap(self, kind: type, name: str, counts: Callable[..., Any]) -> None:
        if kind in self._tapped or not (method := getattr(kind, name, None)):
            return
        self._tapped.add(kind)

        @functools.wraps(method)
        def tapped(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            span = self._recorder.current
            if span and span.kind == "model" and (found := counts(*args, **kwargs)):
                self._recorder.update(span, usage=read_usage(found))
            return method(instance, *args, **kwargs)

        setattr(kind, name, tapped)


def _native_counts(*args: Any, **kwargs: Any) -> Any:
    return next(iter((*args, *kwargs.values())), None)


def _litellm_counts(*_: Any, response_obj: Any = None, **__: Any) -> Any:
    return response_obj.get("usage") if isinstance(response_obj, dict) else None
