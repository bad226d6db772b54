"""Writes the JSON Schema, and the docs' tables, from the code: `make docs`.

A page asks for a table with `<!-- keys module:Class -->`, `<!-- checks -->` or
`<!-- commands -->`, followed by `<!-- end -->`.
"""

import ast
import inspect
import json
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import click
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from evaluator.checks.registry import CHECKS
from evaluator.cli import crewgate
from evaluator.schema import SuiteSection
from evaluator.suite import SCHEMA_URL
from evaluator.suite.settings import SuiteFile
from tools.interface import all_commands

REPOSITORY = Path(__file__).parents[1]
_BLOCK = re.compile(r"(<!-- (keys|checks|commands) ?(\S*) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated_files() -> dict[Path, str]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": SCHEMA_URL}
    schema |= SuiteFile.model_json_schema(schema_generator=_WithDescriptions)
    pages = {page: _BLOCK.sub(_fill, page.read_text()) for page in REPOSITORY.glob("docs/*.md")}
    return {
        REPOSITORY / "schema/crewgate.schema.json": json.dumps(schema, indent=1) + "\n",
        **pages,
    }


class _WithDescriptions(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        mapping = super().model_schema(schema)
        for key, description in _descriptions(schema["cls"]).items():
            mapping["properties"][key]["description"] = description
        return mapping


def _descriptions(model: type[SuiteSection]) -> dict[str, str]:
    """The docstring under each of its fields, by key."""
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(SuiteSection)]):
        try:
            [definition] = ast.parse(inspect.getsource(base)).body
        except OSError:  # It was made by `create_model`.
            continue
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(docstring))):
                    found[name] = inspect.cleandoc(docstring)
    fields = model.model_fields.items()
    return {field.alias or name: found[name] for name, field in fields if name in found}


def _fill(block: re.Match[str]) -> str:
    opening, kind, name, closing = block.groups()
    if kind == "keys":
        body = _keys(pkgutil.resolve_name(name))
    else:
        body = "\n\n".join(_checks() if kind == "checks" else _commands())
    return f"{opening}{body}\n{closing}"


def _keys(model: type[SuiteSection]) -> str:
    model.model_rebuild()
    descriptions = _descriptions(model)
    rows = [
        (f"`{key}`", _default(field), descriptions[key])
        for key, field in model.written_keys().items()
        if key in descriptions
    ]
    return _table(("Key", "Default", "Meaning"), rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, bool):
        return f"`{str(field.default).lower()}`"
    return (
        f"`{field.default}`"
        if isinstance(field.default, int | float | str) and field.default != ""
        else ""
    )


def _checks() -> Iterator[str]:
    for check in CHECKS:
        yield f"### `{check.key}`"
        yield f"Layer: {check.default_layer}. {inspect.cleandoc(check.__doc__ or '')}"
        if table := _keys(check):
            yield table
            if check.shorthand:
                yield f"A bare value is short for `{check.shorthand}`."


def _commands() -> Iterator[str]:
    context = click.Context(crewgate)
    seen: set[tuple[str, str]] = set()
    for name, command in all_commands():
        usage = " ".join(["crewgate", name, *command.collect_usage_pieces(context)])
        yield f"## `{usage}`"
        yield inspect.cleandoc(command.help or "")
        flags = list(filter(None, (flag.get_help_record(context) for flag in command.params)))
        if table := _table(
            ("Flag", "Meaning"), ((f"`{f[0]}`", f[1]) for f in flags if f not in seen)
        ):
            yield table
        if shared := [re.findall(r"--[\w-]+", flag[0])[0] for flag in flags if flag in seen]:
            yield f"As above: {', '.join(f'`{flag}`' for flag in shared)}."
        seen.update(flags)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))
    return "\n".join(lines) if cells else ""


if __name__ == "__main__":
    for path, text in generated_files().items():
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
            print(f"Wrote {path.relative_to(REPOSITORY)}")
