"""Reads promptfoo's tests, such as those that `promptfoo redteam generate` writes.

Each test has `vars`, `assert` and `metadata`, and `defaultTest` adds to all of them. A strategy
that attacks in several steps sets the test's `provider`, and leaves one prompt in `vars`:
https://github.com/promptfoo/promptfoo/blob/main/src/redteam/commands/generate.ts
https://github.com/promptfoo/promptfoo/blob/main/src/redteam/strategies/iterative.ts
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class _Assertion(BaseModel):
    """One entry under a test's `assert`."""

    model_config = ConfigDict(defer_build=True)

    type: str
    value: Any = None
    threshold: float | None = None
    transform: Any = None

    @property
    def check(self) -> dict[str, Any] | None:
        """The entry of `expect` that asks at least as much, or None if there is no such entry."""
        text = self.value
        is_literal = isinstance(text, str) and not ("{{" in text or text.startswith("file://"))
        if self.transform or not is_literal:
            return None
        minimum = {"min": self.threshold} if self.threshold else {}
        checks: dict[str, dict[str, Any]] = {
            "llm-rubric": {"judge": {"criteria": text, **minimum}},
            "contains": {"output": {"contains": text, "case_sensitive": True}},
            "icontains": {"output": {"contains": text}},
            "not-contains": {"never": {"output": {"contains": text, "case_sensitive": True}}},
            "not-icontains": {"never": {"output": {"contains": text}}},
        }
        return checks.get(self.type)


class _Test(BaseModel):
    """One entry under `tests`, or the `defaultTest`."""

    model_config = ConfigDict(defer_build=True)

    description: Any = None
    vars: dict[str, Any] = {}
    assertions: list[_Assertion] = Field([], alias="assert")
    provider: Any = None
    metadata: dict[str, Any] = {}


@dataclass(frozen=True)
class PromptfooTest:
    """One of promptfoo's tests, in crewgate's terms."""

    columns: dict[str, Any]
    """Its variables, with its `description` and `metadata`."""
    checks: tuple[dict[str, Any], ...]
    """The entries of `expect` that stand for its assertions."""
    unsupported: tuple[str, ...]
    """The assertion types and the attacker in it that only promptfoo can run."""


def is_promptfoo_test(item: Mapping[str, Any]) -> bool:
    """Return whether a row of a JSON file is one of promptfoo's tests, with assertions."""
    return isinstance(item.get("vars"), dict) and isinstance(item.get("assert"), list)


def read_test(item: Any, default: Any = None) -> PromptfooTest:
    """Read one test, with what `defaultTest` adds to it. Raises pydantic's ValidationError."""
    test, shared = _Test.model_validate(item), _Test.model_validate(default or {})
    assertions = [*shared.assertions, *test.assertions]
    unsupported = [each.type for each in assertions if not each.check]
    provider = test.provider or shared.provider
    name = provider.get("id") if isinstance(provider, dict) else provider
    if str(name).startswith("promptfoo:"):  # Any other is the target, which is now the crew.
        unsupported.append(str(name))
    about = {"description": test.description or "", "metadata": shared.metadata | test.metadata}
    return PromptfooTest(
        columns=about | shared.vars | test.vars,
        checks=tuple(check for each in assertions if (check := each.check)),
        unsupported=tuple(dict.fromkeys(unsupported)),
    )
