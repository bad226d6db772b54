"""Recognises code that only an old CrewAI accepts, in a project that pins no release."""

import ast
from collections.abc import Iterator, Sequence

from evaluator.project.crewai.constructs import constructor_calls
from evaluator.project.outline import OldForm
from evaluator.project.source import SourceFile
from evaluator.project.syntax import keyword, last_name
from evaluator.project.values import ScopedNode
from evaluator.worker.adapters.crewai.legacy.langchain_objects import PROVIDER_IN_CLASS_NAME

# Code that has one of these may wrap a LangChain model, or use it outside its agents.
_SIGNS_OF_LATER_CODE = ("crewai.LLM", "crewai.BaseLLM", "crewai.llm", "crewai.flow", "crewai.Flow")
_MOVED_FROM_TOOLS = ("crewai_tools.BaseTool", "crewai_tools.tool", "crewai_tools.Tool")


def oldest_form(modules: Sequence[SourceFile]) -> OldForm | None:
    """Return the form that dates these files the earliest, if they have any."""
    forms = [form for module in modules for form in _forms(module)]
    imported = (origin for module in modules for origin in module.imports.values())
    if not any(origin.startswith(_SIGNS_OF_LATER_CODE) for origin in imported):
        forms += _langchain_models(modules)
    return min(forms, key=lambda form: form.release, default=None)


def _forms(module: SourceFile) -> Iterator[OldForm]:
    for task in constructor_calls(module, module.tree, "Task"):
        given = {word.arg for word in task.keywords}
        if "description" in given and given.isdisjoint({"expected_output", "config", None}):
            yield OldForm("a task with no `expected_output`", module.path, "0.16")
    for crew in constructor_calls(module, module.tree, "Crew"):
        if isinstance(level := keyword(crew, "verbose"), ast.Constant) and level.value == 2:
            yield OldForm("`verbose=2`", module.path, "0.36")
    for origin in module.imports.values():
        if origin in _MOVED_FROM_TOOLS or origin.startswith("crewai_tools.tools.base_tool."):
            yield OldForm(f"`{origin}`", module.path, "0.76")


def _langchain_models(modules: Sequence[SourceFile]) -> Iterator[OldForm]:
    members = (c for m in modules for c in constructor_calls(m, m.tree, "Agent", "Crew"))
    if not any(keyword(call, "llm") or keyword(call, "manager_llm") for call in members):
        return
    for module in modules:
        for call in module.calls:
            kind = last_name(call)
            is_model = "Embed" not in kind and any(part in kind for part in PROVIDER_IN_CLASS_NAME)
            if is_model and (module.origin(call.func) or "").startswith("langchain"):
                named = keyword(call, "model") or keyword(call, "model_name")
                name = ScopedNode(module, module.tree, named).literal() if named else ""
                # From 0.60 only the name was kept, so it had to begin with its provider.
                is_later = str(name).partition("/")[0] in PROVIDER_IN_CLASS_NAME.values()
                yield OldForm(f"LangChain's `{kind}`", module.path, "0.76" if is_later else "0.55")
