"""Formats the lines that an error message asks the user to add to their suite."""

import json
from collections.abc import Mapping


def suite_lines(section: str, values: Mapping[str, object] | list[str]) -> str:
    """Return a section of a suite as indented YAML, starting on a new line."""
    if isinstance(values, list):
        items = [f"- {item}" for item in values]
    else:
        items = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
    return "".join([f"\n  {section}:", *(f"\n    {item}" for item in items)])
