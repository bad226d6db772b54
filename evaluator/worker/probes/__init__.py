"""Looking at the world from inside the sandbox."""

from collections.abc import Callable
from typing import Any

CALLS: dict[str, Callable[..., dict[str, Any]]] = {}
