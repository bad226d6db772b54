"""The types of a trial's trace. A Python check can import them by this name in the sandbox too."""

from evaluator.trace import *  # noqa: F403
from evaluator.trace import __all__ as __all__
