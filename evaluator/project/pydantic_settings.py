"""Finds the environment variables that a project declares in pydantic `BaseSettings` classes."""

import ast
from collections.abc import Iterator
from typing import Any

from evaluator.project.source import SourceFile, TopLevelDefinition, bases, lineage
from evaluator.project.syntax import assignments, dotted, field_default, keyword, last_name, walk
from evaluator.project.values import ScopedNode
from evaluator.secrets import is_secret

_BASES = ("pydantic_settings.BaseSettings", "pydantic.BaseSettings", "pydantic.v1.BaseSettings")
_ALIASES = ("validation_alias", "alias", "env")


def variables(module: SourceFile) -> Iterator[str]:
    """Yield the variables of fields that have no default, and of fields that hold secrets."""
    for definition in module.definitions.values():
        owners = lineage(definition)[::-1] if bases(definition) else []
        if any(owner.module.origin(base) in _BASES for owner in owners for base in bases(owner)):
            yield from _of_class(owners)


def _of_class(owners: list[TopLevelDefinition]) -> Iterator[str]:
    config = {key: value for owner in owners for key, value in _config(owner).items()}
    fields = {
        dotted(line.target): (ScopedNode(owner.module, owner.node, line), line)
        for owner in owners
        for line in getattr(owner.node, "body", ())
        if isinstance(line, ast.AnnAssign)
    }
    for field, (code, line) in fields.items():
        kinds = set(map(last_name, walk(line.annotation)))
        if field.startswith("_") or field == "model_config" or "ClassVar" in kinds:
            continue
        name = _alias(code, line) or f"{config.get('env_prefix') or ''}{field}"
        if field_default(line) is None or is_secret(name) or "SecretStr" in kinds:
            yield name if config.get("case_sensitive") else name.upper()


def _config(owner: TopLevelDefinition) -> dict[str, Any]:
    """Read the class's options from `model_config`, an inner `class Config` or its keywords."""
    code = ScopedNode(owner.module, owner.node, owner.node)
    given = [(word.arg, word.value) for word in getattr(owner.node, "keywords", ())]
    for line in getattr(owner.node, "body", ()):
        if isinstance(line, ast.ClassDef) and line.name == "Config":
            given += [pair for inner in line.body for pair in assignments(inner)]
        elif value := dict(assignments(line)).get("model_config"):
            given += [(word.arg, word.value) for word in getattr(value, "keywords", ())]
            given += [(key, item.node) for key, item in code.at(value).items().items()]
    return {key: code.at(value).literal() for key, value in given}


def _alias(code: ScopedNode, line: ast.AnnAssign) -> str | None:
    """Return the field's alias, which replaces both the prefix and the name.

    If the field has `AliasChoices`, return the first choice.
    """
    made = (
        node for node in walk(line) if isinstance(node, ast.Call) and last_name(node) == "Field"
    )
    alias = next(
        (value for call in made for key in _ALIASES if (value := keyword(call, key))), None
    )
    if isinstance(alias, ast.Call):
        alias = next(iter(alias.args), None)
    return code.at(alias).template() if alias else None
