"""Works out which Python version to run a project on."""

import re
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from evaluator.errors import CannotEvaluate

# In order of preference: old pins often have no wheels for the newest Python.
_MINORS = ("3.12", "3.11", "3.13", "3.10")
_SUPPORTED = ">=3.10,<3.14"


@dataclass(frozen=True, kw_only=True)
class PythonRequest:
    """The Python versions that a project can run on, and the one that suits it best."""

    specifier: str = _SUPPORTED
    """The range of acceptable versions."""
    preferred: str = _MINORS[0]
    """The minor version to fetch when several are acceptable."""


def python_request(*, chosen: str | None, required: str, pinned: str) -> PythonRequest:
    """Use the suite's choice, or else `requires-python` narrowed by `.python-version`."""
    if chosen:
        return PythonRequest(specifier=f"=={chosen}.*", preferred=chosen)
    try:
        allowed = SpecifierSet(required) & _SUPPORTED
    except InvalidSpecifier as error:
        raise CannotEvaluate(
            f"The project requires Python `{required}`, which is not a range like `{_SUPPORTED}`."
        ) from error
    minors = [m for m in _MINORS if any(f"{m}.{patch}" in allowed for patch in range(40))]
    if not minors:
        raise CannotEvaluate(
            f"The project requires Python {required}, and a trial runs on 3.10 to 3.13. "
            "Widen `requires-python`, or set `sandbox.python_version` in the suite."
        )
    if (pin := re.search(r"^[^#\n]*?(3\.\d+)", pinned, re.MULTILINE)) and pin[1] in minors:
        return PythonRequest(specifier=str(allowed & f"=={pin[1]}.*"), preferred=pin[1])
    return PythonRequest(specifier=str(allowed), preferred=minors[0])
