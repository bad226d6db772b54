"""The models, hosts and variables that a CrewAI project depends on."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from evaluator.project import needs, pages
from evaluator.project.documents import mappings, read_document
from evaluator.project.outline import Outline
from evaluator.project.source import Module, calls, last_name
from evaluator.project.values import Code
from evaluator.trace import Member

_MODEL_SETTINGS = ("llm", "manager_llm", "planning_llm", "function_calling_llm", "model")
_MODEL_CLASS = re.compile(r"^(Azure)?Chat|ChatCompletionClient$|^create_(react_)?agent$")
_URL_SETTINGS = ("base_url", "api_base", "openai_api_base", "endpoint", "azure_endpoint")
# The commonest of `crewai_tools`, which read their keys for themselves.
_TOOL_KEYS = {
    "serper": "SERPER_API_KEY",
    "serpapi": "SERPAPI_API_KEY",
    "serply": "SERPLY_API_KEY",
    "tavily": "TAVILY_API_KEY",
    "exasearch": "EXA_API_KEY",
    "brave": "BRAVE_API_KEY",
    "firecrawl": "FIRECRAWL_API_KEY",
    "browserbase": "BROWSERBASE_API_KEY",
}


def with_surroundings(
    outline: Outline, modules: list[Module], documents: list[Path], members: list[Member]
) -> Outline:
    settings = [each for module in modules for each in _model_settings(module)]
    settings += [each for file in documents for each in mappings(read_document(file))]
    tools = [m.name.lower() for m in members if m.kind == "tool" and not m.aliases]
    keys = [key for start, key in _TOOL_KEYS.items() if any(t.startswith(start) for t in tools)]
    read = [name for module in modules for name in needs.variables(module)]
    return replace(
        outline,
        models=tuple(dict.fromkeys(filter(None, map(_model, settings)))),
        variables=tuple(dict.fromkeys(read + keys)),
        fixed_urls=tuple(
            dict.fromkeys(
                url
                for each in settings
                for name in _URL_SETTINGS
                if isinstance(url := each.get(name), str) and "://" in url and _model(each)
            )
        ),
    )


def _model(settings: dict[str, Any]) -> str | None:
    name = next((v for key in _MODEL_SETTINGS if isinstance(v := settings.get(key), str)), None)
    provider = settings.get("provider")
    return f"{provider}/{name}" if name and isinstance(provider, str) else name


def _model_settings(module: Module) -> Iterator[dict[str, Any]]:
    for call in calls(module.tree):
        name = last_name(call)
        if name in ("Agent", "Crew", "LLM") or _MODEL_CLASS.search(name):
            code = Code(module, module.tree, call)
            yield {word.arg: _value(code.at(word.value)) for word in call.keywords if word.arg}


def _value(code: Code) -> Any:
    """A literal, or the default in `os.getenv("MODEL", default)`."""
    node = code.follow().node
    if isinstance(node, ast.Call) and last_name(node) in ("getenv", "get") and len(node.args) == 2:
        default = code.at(node.args[1]).literal()
        return None if "://" in str(default) else default
    return pages.example(code)
