"""Imports once, in the parent, the slow libraries that each trial would import for itself.

CrewAI's memory, for one, spends seconds importing LanceDB. Each trial lists such libraries, a
throwaway process finds out which are safe to share, and the parent imports those.
"""

from .preloader import LibraryPreloader
from .trial_imports import list_late_imports, reset_inherited_state

__all__ = ["LibraryPreloader", "list_late_imports", "reset_inherited_state"]
