"""Finds the models, model URLs, libraries and environment variables that a project uses."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evaluator.project import program_inputs, pydantic_settings, web_apps
from evaluator.project.documents import mappings, read_document
from evaluator.project.frameworks import FRAMEWORKS
from evaluator.project.outline import EntryPointOutline
from evaluator.project.reachability import closure
from evaluator.project.source import SourceFile
from evaluator.project.syntax import last_name
from evaluator.project.values import ScopedNode
from evaluator.trace import Member

_MODEL_SETTINGS = ("llm", "manager_llm", "planning_llm", "function_calling_llm", "model")
_MODEL_CLASS = re.compile(r"^(Azure)?Chat|ChatCompletionClient$|^create_(react_)?agent$")
_PROVIDER_OF_CLASS = {
    "AzureChatOpenAI": "azure",
    "ChatAnthropic": "anthropic",
    "ChatBedrock": "bedrock",
    "ChatGoogleGenerativeAI": "gemini",
    "ChatGroq": "groq",
    "ChatOllama": "ollama",
}
_URL_SETTINGS = ("base_url", "api_base", "openai_api_base", "endpoint", "azure_endpoint")


def with_models_and_variables(
    outline: EntryPointOutline,
    modules: list[SourceFile],
    documents: list[Path],
    members: Sequence[Member],
) -> EntryPointOutline:
    """Return the outline with the models, URLs and variables that these files name."""
    choices = [each for module in modules for each in _model_settings(module)]
    choices += [each for file in documents for each in mappings(read_document(file))]
    tools = [m.name.lower() for m in members if m.kind == "tool" and not m.aliases]
    known = (pair for framework in FRAMEWORKS for pair in framework.tool_keys.items())
    keys = [key for start, key in known if any(t.startswith(start) for t in tools)]
    assigned = {name for module in modules for name in program_inputs.assigned_variables(module)}
    keys = [key for key in keys if key not in assigned]
    read = [name for module in modules for name in program_inputs.variables(module)]
    read += [name for module in modules for name in pydantic_settings.variables(module)]
    return replace(
        outline,
        models=tuple(dict.fromkeys(filter(None, map(_model, choices)))),
        variables=tuple(dict.fromkeys(read + keys)),
        imports=tuple(dict.fromkeys(_required_imports(modules))),
        fixed_urls=tuple(
            dict.fromkeys(
                url
                for each in choices
                for name in _URL_SETTINGS
                if isinstance(url := each.get(name), str) and "://" in url and _model(each)
            )
        ),
    )


def _required_imports(modules: list[SourceFile]) -> Iterator[str]:
    """Yield the libraries that the first file loads, except under `if`, `try` or `def`."""

    def unconditional(module: SourceFile) -> list[str]:
        lines = (line for line in module.tree.body if isinstance(line, ast.Import | ast.ImportFrom))
        names = {alias.asname or alias.name for line in lines for alias in line.names}
        return [origin for name, origin in module.imports.items() if name in names]

    def own(module: SourceFile) -> list[SourceFile]:
        return [place[0] for origin in unconditional(module) if (place := module.resolve(origin))]

    for module in closure(modules[:1], own):
        for origin in unconditional(module):
            top = origin.partition(".")[0]
            if top and top not in sys.stdlib_module_names and not module.resolve(origin):
                yield ".".join(origin.split(".")[:2]) if top == "google" else top


def _model(choice: dict[str, Any]) -> str | None:
    name = next((v for key in _MODEL_SETTINGS if isinstance(v := choice.get(key), str)), None)
    provider = choice.get("provider")
    return f"{provider}/{name}" if name and isinstance(provider, str) else name


def _model_settings(module: SourceFile) -> Iterator[dict[str, Any]]:
    for call in module.calls:
        name = last_name(call)
        if name in ("Agent", "Crew", "LLM") or _MODEL_CLASS.search(name):
            code = ScopedNode(module, module.tree, call)
            given = {word.arg: _value(code.at(word.value)) for word in call.keywords if word.arg}
            if name == "LLM" and call.args:
                given["model"] = _value(code.at(call.args[0]))
            if provider := _PROVIDER_OF_CLASS.get(name):
                given |= {"provider": provider, "model": _model(given) or "default"}
            yield given


def _value(code: ScopedNode) -> Any:
    """Return the value of a literal, or the default in `os.getenv("MODEL", default)`."""
    node = code.follow().node
    if isinstance(node, ast.Call) and last_name(node) in ("getenv", "get") and len(node.args) == 2:
        default = code.at(node.args[1]).literal()
        return None if "://" in str(default) else default
    return web_apps.example_value(code)
