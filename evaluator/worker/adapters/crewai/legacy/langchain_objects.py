"""Turns LangChain's models and tools, on which the first CrewAI was built, into CrewAI's own."""

from __future__ import annotations

import pkgutil
from typing import Any

from ....errors import CannotStartCrew

PROVIDER_IN_CLASS_NAME = {
    "Azure": "azure",
    "OpenAI": "openai",
    "Anthropic": "anthropic",
    "Bedrock": "bedrock",
    "Cohere": "cohere",
    "GoogleGenerativeAI": "gemini",
    "Groq": "groq",
    "MistralAI": "mistral",
    "Ollama": "ollama",
    "VertexAI": "vertex_ai",
}
"""LiteLLM's name for the provider of each LangChain model class. The first match counts."""


def as_crewai_model(model: Any) -> Any:
    """Return a `crewai.LLM` with a LangChain model's provider, name and main settings."""
    if not _inherits(model, "BaseLanguageModel"):
        return model
    kind = type(model).__name__
    provider = next((name for part, name in PROVIDER_IN_CLASS_NAME.items() if part in kind), None)
    name = _setting(model, "deployment_name", "model_name", "model_id", "model")
    if not (provider and name):
        raise CannotStartCrew(
            f"crewgate cannot turn LangChain's `{kind}` into a model of the installed CrewAI. "
            'Give the agent `llm="provider/NAME"` instead.'
        )
    return pkgutil.resolve_name("crewai:LLM")(
        model=f"{provider}/{name.removeprefix('models/')}",
        temperature=_setting(model, "temperature"),
        max_tokens=_setting(model, "max_tokens", "max_output_tokens"),
        base_url=_setting(model, "openai_api_base", "azure_endpoint", "base_url"),
        api_key=_setting(model, "openai_api_key"),
        api_version=_setting(model, "openai_api_version"),
    )


def as_crewai_tool(tool: Any) -> Any:
    """Return a CrewAI tool that has a LangChain tool's name and arguments, and calls it."""
    if not _inherits(tool, "BaseTool"):
        return tool
    make = pkgutil.resolve_name("pydantic:create_model")
    # A `Tool` that wraps a function of one text has no schema, and takes that text by any name.
    is_plain = tool.args_schema is None and _inherits(tool, "Tool")
    schema = make("Input", tool_input=(str, ...)) if is_plain else tool.get_input_schema()

    def call(**arguments: Any) -> Any:
        return tool.run(arguments["tool_input"] if is_plain else arguments)

    return pkgutil.resolve_name("crewai.tools.base_tool:Tool")(
        name=tool.name, description=tool.description, args_schema=schema, func=call
    )


def _inherits(thing: Any, name: str) -> bool:
    bases = type(thing).__mro__
    return any(b.__name__ == name and b.__module__.startswith("langchain") for b in bases)


def _setting(model: Any, *names: str) -> Any:
    """Return the first of these attributes that has a value. Each class spells them differently."""
    value = next((v for name in names if (v := getattr(model, name, None)) is not None), None)
    return value.get_secret_value() if hasattr(value, "get_secret_value") else value  # type: ignore[union-attr]
